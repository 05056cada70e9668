import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { sourceOptionsFrom } from '../../adapters/source/index.js';
import { inspectSource } from '../../application/checkpoint/inspect.js';
import { parseSourceRef } from '../../domain/checkpoint/source.js';
import { probeModel } from '../../jobs/convert/standalone.js';
import { editHeader, makeCheckpoint } from '../support/checkpoints.js';
import { HUB_TOKEN } from '../support/hub.js';
import { hubForTest, scratchFolder } from './harness.js';

const scratch = scratchFolder();
const folder = await makeCheckpoint(scratch);
const retrained = await makeCheckpoint(scratch, { seed: 1 });

async function setUp() {
  const hub = await hubForTest();
  const commit = hub.addRepo('acme/tiny', folder);
  hub.addRepo('acme/gated', folder, { gated: true });
  const inspect = (model = 'acme/tiny', env = {}, options = {}) =>
    inspectSource(parseSourceRef(model), 'q8_0', {
      ...sourceOptionsFrom({ HF_ENDPOINT: `${hub.url}/`, ...env }),
      ...options,
    });
  return { hub, commit, inspect };
}

test('pins the commit, and reads every file at it', async () => {
  const { hub, commit, inspect } = await setUp();
  const first = await inspect();
  expect(first.source.revision).toBe(commit);
  expect(hub.requests.filter(({ method, url }) => method === 'GET' && !url.includes(commit))).toEqual([]);

  hub.addRepo('acme/tiny', retrained);
  expect((await inspect()).artifact).not.toBe(first.artifact);
  expect((await inspect(`acme/tiny@${commit}`)).artifact).toBe(first.artifact);
});

test('reads a commit once, but asks each time for access and for the newest commit', async () => {
  const { hub, inspect } = await setUp();
  const cached = (env: object = { HF_TOKEN: HUB_TOKEN }) => inspect('acme/gated', env, { cacheDir: `${folder}-cache` });
  const first = await cached();
  hub.requests.length = 0;
  expect(await cached()).toEqual(first);
  expect(new Set(hub.requests.map(({ method }) => method))).toEqual(new Set(['HEAD']));

  await expect(cached({})).rejects.toThrow(/is gated/);
  hub.addRepo('acme/gated', retrained, { gated: true });
  expect((await cached()).artifact).not.toBe(first.artifact);
});

test('tells uploads apart on a mirror that knows no commits and has a broken API', async () => {
  const { hub, inspect } = await setUp();
  hub.noCommit = true;
  hub.failNext(502, Infinity, {}, 'api');
  const { artifact } = await inspect();
  expect((await inspect()).artifact).toBe(artifact);
  hub.addRepo('acme/tiny', retrained);
  expect((await inspect()).artifact).not.toBe(artifact);
});

test.each([false, true])('reads a long header, with ignoreRange %s', async (ignoreRange) => {
  const { hub, inspect } = await setUp();
  const long = await makeCheckpoint(scratch);
  await editHeader(long, (header) => (header.__metadata__.note = 'x'.repeat(300_000)));
  hub.addRepo('acme/long', long);
  hub.ignoreRange = ignoreRange;
  expect((await inspect('acme/long')).model).toEqual((await inspect()).model);
});

test.each([
  ['acme/nothing', {}, /acme\/nothing does not exist.*private.*HF_TOKEN.*slipway up/],
  ['acme/nothing', { HF_TOKEN: HUB_TOKEN }, /acme\/nothing does not exist/],
  ['acme/gated', {}, /acme\/gated is gated.*HF_TOKEN/],
  ['acme/tiny', { HF_TOKEN: 'hf_wrong' }, /rejected HF_TOKEN.*acme\/tiny/],
  ['acme/tiny', { HF_TOKEN: 'hf_wrong\nx' }, /HF_TOKEN has characters/],
  ['acme/tiny@v9', {}, /acme\/tiny has no revision v9/],
  ['acme/tiny', { HF_ENDPOINT: 'no url' }, /HF_ENDPOINT/],
])('refuses %s with %j', async (model, env, says) => {
  const { inspect } = await setUp();
  const error = await inspect(model, env).catch((thrown) => thrown);
  expect(error).toMatchObject({ name: 'Refusal', message: expect.stringMatching(says) });
  expect(error.message).not.toMatch(/hf_[a-z]/);
});

test('takes a plain 403 for a refusal', async () => {
  const { hub, inspect } = await setUp();
  hub.failNext(403, Infinity);
  await expect(inspect()).rejects.toMatchObject({ name: 'Refusal', message: expect.stringMatching(/acme\/tiny.*403/) });
});

test.each([
  [503, {}, undefined],
  [503, { 'retry-after': '7' }, 7],
  [500, { ratelimit: '"api";r=99;t=200' }, undefined],
  [429, { ratelimit: '"api";r=0;t=55' }, 55],
])('takes %d with %j for an outage', async (status, headers, retryAfterSeconds) => {
  const { hub, inspect } = await setUp();
  hub.failNext(status, 1, headers, ({ file }) => file === 'tokenizer_config.json');
  await expect(inspect()).rejects.toMatchObject({ name: 'Outage', retryAfterSeconds });
});

test('takes silence for an outage, and stops when it is cancelled', async () => {
  const { hub, inspect } = await setUp();
  const gate = hub.hold('config');
  const controller = new AbortController();
  const cancelled = inspect('acme/tiny', {}, { signal: controller.signal });
  await gate.held;
  controller.abort(new Error('enough'));
  await expect(cancelled).rejects.toThrow(/^enough$/);
  await expect(inspect('acme/tiny', {}, { stallSeconds: 0.05 })).rejects.toMatchObject({
    name: 'Outage',
    message: expect.stringMatching(/stopped answering/),
  });
});

test('sends the token to the Hub, and not to where it redirects', async () => {
  const { hub, inspect } = await setUp();
  const cdn = await hubForTest();
  cdn.addRepo('acme/gated', folder);
  hub.redirectTo = cdn.url;
  await inspect('acme/gated', { HF_TOKEN: HUB_TOKEN });
  expect(new Set(hub.requests.map(({ authorization }) => authorization))).toEqual(new Set([`Bearer ${HUB_TOKEN}`]));
  expect(cdn.requests).toMatchObject([{ kind: 'header', authorization: undefined }]);
});

test('goes through the proxy, except to loopback', async () => {
  const { inspect } = await setUp();
  const asked: unknown[] = [];
  const proxy = createServer().on('connect', (request, socket) => {
    asked.push(request.url);
    socket.end('HTTP/1.1 502 Bad Gateway\r\n\r\n');
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void proxy.close());
  const address = `127.0.0.1:${(proxy.address() as AddressInfo).port}`;
  const env = { HTTP_PROXY: address, HTTPS_PROXY: address };

  await inspect('acme/tiny', env);
  expect(asked).toEqual([]);
  await expect(inspect('acme/tiny', { ...env, HF_ENDPOINT: 'https://hub.invalid' })).rejects.toMatchObject({
    name: 'Outage',
  });
  expect(asked).toEqual(['hub.invalid:443']);
});

test('probeModel tells available, refused and unreachable apart', async () => {
  const { hub } = await setUp();
  const env = { HF_ENDPOINT: hub.url };
  expect(await probeModel('acme/tiny', env)).toBe('available');
  expect(await probeModel('acme/gated', env)).toBe('refused');
  await hub.close();
  expect(await probeModel('acme/tiny', env)).toBe('unreachable');
});
