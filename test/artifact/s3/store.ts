import { randomUUID } from 'node:crypto';
import { mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import {
  CreateBucketCommand,
  CreateMultipartUploadCommand,
  PutObjectLockConfigurationCommand,
} from '@aws-sdk/client-s3';
import { describe, expect, test } from 'vitest';
import { fetchArtifact } from '../../../adapters/store/fetch.js';
import { createStore } from '../../../adapters/store/index.js';
import { S3Store } from '../../../adapters/store/s3/store.js';
import { Outage, Refusal } from '../../../domain/support/errors.js';
import { parseS3Uri } from '../../../domain/artifact/s3-uri.js';
import { scratchFolder, sha256 } from '../../checkpoint/harness.js';
import { content, layout, manifestOf, NAME, part, storeContract, storeWhole } from '../store-contract.js';
import { placeOf } from '../../support/seaweed.js';
import { relay, weed } from './servers.js';

const scratch = scratchFolder();

const newUri = () => `s3://models/it's a (é)+%20 store/${randomUUID()}`;
const relayed = (uri: string) => new S3Store(parseS3Uri(uri), { env: { ...weed.env, AWS_ENDPOINT_URL_S3: relay.url } });
const failure = (call: Promise<unknown>) => call.then(() => expect.unreachable()).catch((error: Error) => error);

describe('the S3 store', () => {
  storeContract(scratch, () => {
    const uri = newUri();
    return {
      open: () => createStore(uri, weed.env),
      read: (file) => weed.read(file),
      write: weed.put,
      everything: () => weed.everything(uri),
    };
  });

  test('has nothing to remove from a missing bucket, and creates it for the first upload', async () => {
    const store = createStore('s3://made-on-need', weed.env);
    await store.remove(NAME);
    expect([await store.manifest(NAME), await store.list()]).toEqual([undefined, []]);
    await expect(weed.everything('s3://made-on-need/x')).rejects.toThrow(/bucket does not exist/);
    await store.check!();
    const { manifest } = await storeWhole(store, NAME);
    expect([await store.manifest(NAME), await store.list()]).toEqual([manifest, [NAME]]);
  });

  test('aborts every upload of an artifact, and leaves its neighbours alone', async () => {
    const uri = newUri();
    const openUpload = (key: string) => weed.client.send(new CreateMultipartUploadCommand(placeOf(`${uri}/${key}`)));
    const neighbours = [`v1/${NAME}0/model.gguf`, `v10/${NAME}/model.gguf`];
    for (const key of neighbours) await Promise.all([weed.put(`${uri}/${key}`, 'theirs'), openUpload(key)]);
    const before = await weed.everything(uri);
    expect(before).toHaveLength(4);

    const store = createStore(`${uri}/v1`, weed.env);
    await store.putPart(await store.begin(NAME, layout, 'model.gguf'), 1, part(1));
    await openUpload(`v1/${NAME}/model.gguf`);
    await store.remove(NAME);
    expect(await weed.everything(uri)).toEqual(before);
  });

  test('writes only the manifest if an attempt died after joining the parts, and reads no part back', async () => {
    const uri = newUri();
    relay.fail(/^PUT .*manifest\.json/, 500);
    await expect(storeWhole(relayed(uri), NAME)).rejects.toThrow(Outage);
    relay.heal();
    relay.forget();

    const store = relayed(uri);
    const upload = await store.begin(NAME, layout, 'model.gguf');
    const parts = await store.listParts(upload);
    expect(parts.map((each) => each.sha256)).toEqual([1, 2, 3].map((number) => sha256(part(number))));
    await store.complete(upload, manifestOf(NAME, parts));
    expect(relay.seen(/^(GET|PUT|POST) [^?]*model\.gguf/)).toEqual([]);
    expect(await weed.everything(`${uri}/${NAME}`)).toEqual(['head.json', 'manifest.json', 'model.gguf']);
  });

  test('gets past a throttled part and answers that are lost', async () => {
    const uri = newUri();
    relay.fail(/partNumber=1/, 503, 1);
    relay.fail(/partNumber=2/, 'lost answer', 1);
    relay.fail(/^POST .*uploadId/, 'lost answer', 1);
    await storeWhole(relayed(uri), NAME);
    expect(sha256(await weed.read(`${uri}/${NAME}/model.gguf`))).toBe(sha256(content));
  });

  test('writes to a bucket with Object Lock, and is turned away only once', async () => {
    const Bucket = 'locked';
    await weed.client.send(new CreateBucketCommand({ Bucket, ObjectLockEnabledForBucket: true }));
    const Rule = { DefaultRetention: { Mode: 'COMPLIANCE', Days: 1 } } as const;
    const ObjectLockConfiguration = { ObjectLockEnabled: 'Enabled', Rule } as const;
    await weed.client.send(new PutObjectLockConfigurationCommand({ Bucket, ObjectLockConfiguration }));
    relay.fail(/^PUT /, 'object lock');
    const store = relayed('s3://locked/store');
    await storeWhole(store, NAME);
    expect(sha256(await weed.read(`s3://locked/store/${NAME}/model.gguf`))).toBe(sha256(content));
    expect(relay.seen(/^PUT .*\/upload\./)).toHaveLength(2);
    await store.remove(NAME);
    expect(await store.manifest(NAME)).toBeUndefined();
  });

  test("quotes the server's message, and blames the endpoint only where there is none", async () => {
    const begun = async () => (await failure(relayed(newUri()).begin(NAME, layout, 'model.gguf'))).message;
    relay.fail(/^POST /, 'object lock');
    expect(await begun()).toMatch(/InvalidRequest: "Content-MD5 OR .* is required for Put Part .* parameters"\)\.$/);
    relay.heal();
    relay.fail(/^POST /, 400);
    expect(await begun()).toMatch(/refused \(HTTP 400\)\. Check AWS_ENDPOINT_URL/);
  });

  test('fetches only the parts that an earlier fetch did not get', async () => {
    const store = relayed(newUri());
    const folder = mkdtempSync(join(scratch, 'copy-'));
    await storeWhole(store, NAME);
    relay.fail(/model\.gguf.* bytes=0-/, 'drop', 1);
    await expect(fetchArtifact(store, NAME, folder)).rejects.toThrow(Outage);
    relay.forget();
    await fetchArtifact(store, NAME, folder);
    expect(relay.seen(/model\.gguf/)).toEqual([expect.stringMatching(/bytes=0-/)]);
    expect(sha256(readFileSync(join(folder, 'model.gguf')))).toBe(sha256(content));

    writeFileSync(join(folder, 'model.gguf'), Buffer.from(content).fill(0, 9, 99));
    await fetchArtifact(store, NAME, folder);
    expect(sha256(readFileSync(join(folder, 'model.gguf')))).toBe(sha256(content));
  });

  test.each([503, 429, 'silence'] as const)('takes %s for an outage', async (fault) => {
    relay.fail(/./, fault);
    const env = { ...weed.env, AWS_ENDPOINT_URL: relay.url };
    const error = await failure(new S3Store(parseS3Uri(newUri()), { env, stallSeconds: 0.2 }).manifest(NAME));
    expect(error).toBeInstanceOf(Outage);
    expect(error.message).toContain(fault === 'silence' ? 'stopped answering' : `HTTP ${fault}`);
  });

  test.each([
    [{ AWS_SECRET_ACCESS_KEY: 'wrong-secret' }, /credentials were rejected.*AWS_ACCESS_KEY_ID/],
    [{ AWS_SECRET_ACCESS_KEY: '' }, /Set both/],
    [{ AWS_ENDPOINT_URL: 'nonsense' }, /AWS_ENDPOINT_URL is not/],
  ])('refuses %j', async (change, says) => {
    const error = await failure(createStore(newUri(), { ...weed.env, ...change }).manifest(NAME));
    expect(error).toBeInstanceOf(Refusal);
    expect(error.message).toMatch(says);
    expect(error.message).not.toContain('wrong-secret');
  });

  test('names the permission that it lacks, and has nothing to clean up where it could never write', async () => {
    const store = createStore(newUri(), weed.readOnlyEnv);
    for (const error of [await failure(store.begin(NAME, layout, 'model.gguf')), await failure(store.check!())]) {
      expect(error).toBeInstanceOf(Refusal);
      expect(error.message).toMatch(/permission denied.*have s3:\w+ there/);
    }
    await store.remove(NAME);
  });

  test('does not call an artifact removed that it may not delete', async () => {
    const uri = newUri();
    await storeWhole(createStore(uri, weed.env), NAME);
    await expect(createStore(uri, weed.readOnlyEnv).remove(NAME)).rejects.toThrow(/permission denied/);
  });

  test('follows a bucket to its region, and is redirected only once', async () => {
    relay.fail(/./, { movedTo: 'eu-north-1' });
    const store = relayed(newUri());
    for (let times = 0; times < 3; times++) expect(await store.manifest(NAME)).toBeUndefined();
    expect(relay.requests).toHaveLength(4);
  });

  test('goes through the proxy', async () => {
    const env = { ...weed.env, AWS_ENDPOINT_URL: 'http://s3.invalid:9000', HTTP_PROXY: relay.url };
    const store = createStore(newUri(), env);
    const { manifest } = await storeWhole(store, NAME);
    expect(await store.manifest(NAME)).toEqual(manifest);
    expect(new Set(relay.tunnels)).toEqual(new Set(['s3.invalid:9000']));
  });
});
