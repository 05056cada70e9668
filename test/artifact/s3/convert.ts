import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { CreateMultipartUploadCommand } from '@aws-sdk/client-s3';
import { describe, expect, onTestFinished, test } from 'vitest';
import { sourceOptionsFrom } from '../../../adapters/source/index.js';
import { inspectSource, withModel } from '../../../application/checkpoint/inspect.js';
import { fetchArtifact } from '../../../adapters/store/fetch.js';
import { createStore } from '../../../adapters/store/index.js';
import type { Quantization } from '../../../domain/artifact/quantization.js';
import { parseSourceRef } from '../../../domain/checkpoint/source.js';
import { convertStandalone } from '../../../jobs/convert/standalone.js';
import { hubForTest, scratchFolder, sha256 } from '../../checkpoint/harness.js';
import { makeCheckpoint, SEVERAL_PARTS } from '../../support/checkpoints.js';
import { placeOf } from '../../support/seaweed.js';
import { until } from '../../support/until.js';
import { relay, weed } from './servers.js';

const MAIN = fileURLToPath(new URL('../../../dist/cli/main.js', import.meta.url));
const RESULT = ['manifest.json', 'model.gguf', 'tokenizer.json', 'tokenizer_config.json'];

const scratch = scratchFolder();
const checkpoint = await makeCheckpoint(scratch);

const { PATH, HOME, XDG_CACHE_HOME, SLIPWAY_CACHE } = process.env;
const env = { PATH, HOME, XDG_CACHE_HOME, SLIPWAY_CACHE, ...weed.env, AWS_ENDPOINT_URL: relay.url };
const newUri = () => `s3://models/${randomUUID()}/run 7`;
const newFolder = () => mkdtempSync(join(scratch, 'out-'));
const inspect = (uri: string) => inspectSource(parseSourceRef(uri), 'q8_0', sourceOptionsFrom(env));
const convert = (model: string, out: string, quantization: Quantization = 'q8_0') =>
  convertStandalone({ model, out, quantization, env, onLine: () => undefined });

async function uploaded(folder = checkpoint, uri = newUri()) {
  await weed.putFolder(uri, folder);
  return uri;
}

describe('an s3:// source', () => {
  test('gives the bytes that the folder gives, in one request for the weights and one more after a drop', async () => {
    const folder = await makeCheckpoint(scratch, { hidden: 256, layers: 4 });
    const uri = await uploaded(folder);
    const weights = /model\.safetensors.* bytes=[1-9]\d*-$/;
    relay.forget();
    relay.fail(weights, 'drop', 1);
    const fromBucket = await convert(uri, newFolder());
    const fromDisk = await convert(folder, newFolder());
    expect(fromBucket.parts).toEqual(fromDisk.parts);
    expect(fromBucket.source).toMatchObject({ type: 's3', model: uri });
    expect(relay.seen(weights)).toHaveLength(2);
  });

  test('may be one GGUF object, or a prefix that holds one', async () => {
    const out = newFolder();
    const uri = newUri();
    const { parts } = await convert(checkpoint, out);
    await weed.put(`${uri}/tiny-Q8_0.gguf`, readFileSync(join(out, 'model.gguf')));
    for (const model of [`${uri}/tiny-Q8_0.gguf`, uri])
      expect((await convert(model, newFolder())).parts).toEqual(parts);
  });

  test('is pinned: a change is refused midway and afterwards, and gives another artifact', async () => {
    const uri = await uploaded();
    const before = await inspect(uri);
    expect((await inspect(uri)).artifact).toBe(before.artifact);
    const other = readFileSync(join(await makeCheckpoint(scratch, { seed: 99 }), 'model.safetensors'));
    const midway = withModel(before.source, 'q8_0', sourceOptionsFrom(env), async ({ source }) => {
      await weed.put(`${uri}/model.safetensors`, other);
      await source.open('model.safetensors', { start: 100 });
    });
    await expect(midway).rejects.toThrow(/model\.safetensors changed while it was being read/);
    const afterwards = withModel(before.source, 'q8_0', sourceOptionsFrom(env), () => Promise.resolve());
    await expect(afterwards).rejects.toThrow(/has changed since it was inspected/);
    expect((await inspect(uri)).artifact).not.toBe(before.artifact);
  });

  test("does not take another bucket's equal ETags for equal content", async () => {
    const uri = await uploaded();
    await weed.makeBucket('other');
    const twin = await uploaded(checkpoint, uri.replace('models', 'other'));
    expect((await inspect(twin)).artifact).not.toBe((await inspect(uri)).artifact);
  });

  test('says what is missing or empty', async () => {
    const uri = await uploaded();
    await expect(inspect('s3://no-such-bucket/a')).rejects.toThrow(/no bucket no-such-bucket/);
    await expect(inspect(uri.slice(0, -1))).rejects.toThrow(/no checkpoint at/);
    await weed.put(`${uri}/model.safetensors`, '');
    await expect(inspect(uri)).rejects.toThrow(/Cannot use s3:.*model\.safetensors/);
  });
});

describe('convert --out s3://', () => {
  test('replaces its own earlier result, and leaves everything else', async () => {
    const out = newUri();
    await weed.put(`${out}/notes.txt`, 'mine');
    await weed.client.send(new CreateMultipartUploadCommand(placeOf(`${out}/model.gguf`)));
    for (const quantization of ['q8_0', 'f16'] as const) {
      const manifest = await convert(checkpoint, out, quantization);
      expect(JSON.parse(String(await weed.read(`${out}/manifest.json`)))).toEqual({ ...manifest, quantization });
      expect(sha256(await weed.read(`${out}/model.gguf`))).toBe(manifest.parts[0]!.sha256);
      expect(await weed.everything(out)).toEqual([...RESULT, 'notes.txt', 'upload of model.gguf'].sort());
    }
    relay.forget();
    await convert(checkpoint, out, 'f16');
    expect(relay.seen(/^(PUT|POST|DELETE)/)).toEqual([]);
  });

  test('replaces a result of the other format, with one that can be fetched whole', async () => {
    const store = newUri();
    const { artifact } = await inspectSource(parseSourceRef(checkpoint), 'none', sourceOptionsFrom(env));
    const out = `${store}/${artifact}`;
    await convert(checkpoint, out);
    const { parts } = await convert(checkpoint, out, 'none');
    expect((await weed.everything(out)).join(' ')).toBe(
      'config.json manifest.json model.safetensors tokenizer.json tokenizer_config.json',
    );
    const fetched = await fetchArtifact(createStore(store, env), artifact, newFolder());
    expect(sha256(readFileSync(join(fetched, 'model.safetensors')))).toBe(parts[0]!.sha256);
    await expect(convert(out, out)).rejects.toThrow(/both the source and the result/);
  });

  test('stops at Ctrl-C, says how to go on, and goes on from the finished parts', async () => {
    const hub = await hubForTest();
    const out = newUri();
    hub.addRepo('acme/big', await makeCheckpoint(scratch, SEVERAL_PARTS));
    const slipway = () => {
      const child = spawn(process.execPath, [MAIN, 'convert', 'acme/big', '--out', `${out}/`], {
        env: { ...env, HF_ENDPOINT: hub.url },
      });
      onTestFinished(() => void child.kill('SIGKILL'));
      let said = '';
      for (const stream of [child.stdout, child.stderr]) stream.on('data', (data) => (said += data));
      return { child, ended: once(child, 'close').then(([code]) => ({ code, said })) };
    };

    const gate = hub.hold('weights');
    const first = slipway();
    await gate.held;
    await until('a part is stored', async () => (await weed.everything(out)).some((key) => /\/\d\./.test(key)));
    first.child.kill('SIGINT');
    expect(await first.ended).toEqual({ code: 130, said: expect.stringMatching(/stays open.*same command/s) });
    gate.release();

    const { code, said } = await slipway().ended;
    expect(said).toMatch(/Resuming with [12] of 5 parts/);
    expect(said).toContain(`Wrote ${out}/model.gguf`);
    expect(said).not.toMatch(/Warning/);
    expect([code, await weed.everything(out)]).toEqual([0, RESULT]);
  });
});

describe.each(['prefix', 'folder'])('a %s given as --out', (kind) => {
  const place = () => (kind === 'prefix' ? newUri() : newFolder());
  const write = async (path: string, bytes: string | Buffer) =>
    kind === 'prefix' ? weed.put(path, bytes) : writeFileSync(path, bytes);
  const read = async (path: string) => (kind === 'prefix' ? weed.read(path) : readFileSync(path));

  test.each(RESULT)("keeps someone else's %s", async (file) => {
    const out = place();
    await write(`${out}/${file}`, 'theirs');
    await expect(convert(checkpoint, out)).rejects.toThrow(`${out}/${file} exists`);
    expect(String(await read(`${out}/${file}`))).toBe('theirs');
    expect(kind === 'prefix' ? await weed.everything(out) : readdirSync(out)).toEqual([file]);
  });

  test("may be the checkpoint's own, whose tokenizer no later conversion replaces", async () => {
    const out = place();
    for (const file of readdirSync(checkpoint)) await write(`${out}/${file}`, readFileSync(join(checkpoint, file)));
    await convert(out, out);
    const other = await makeCheckpoint(scratch, { architecture: 'gpt2' });
    await expect(convert(other, out)).rejects.toThrow(/tokenizer(_config)?\.json exists/);
    expect(await read(`${out}/tokenizer.json`)).toEqual(readFileSync(join(checkpoint, 'tokenizer.json')));
  });
});
