import { cpSync, mkdtempSync, readdirSync, readFileSync } from 'node:fs';
import { appendFile, copyFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import { inspectSource, withModel } from '../../application/checkpoint/inspect.js';
import { createStore } from '../../adapters/store/index.js';
import { partLayoutOf } from '../../domain/artifact/manifest.js';
import { convertModel } from '../../jobs/convert/convert.js';
import { convertStandalone } from '../../jobs/convert/standalone.js';
import { asEmbedder, makeCheckpoint, SEVERAL_PARTS } from '../support/checkpoints.js';
import { convertFolder, disk, hubForTest, OFFLINE, scratchFolder, sha256, startJob, tools } from './harness.js';

const ARTIFACT_FILES = ['manifest.json', 'model.gguf', 'tokenizer.json', 'tokenizer_config.json'];

const scratch = scratchFolder();
const newFolder = () => mkdtempSync(join(scratch, 'out-'));
const folder = await makeCheckpoint(scratch, SEVERAL_PARTS);
const readyFile = await convertFolder(folder);
const expected = readFileSync(readyFile);
const layout = partLayoutOf(expected.length);

async function setUp(switches = {}, checkpoint = folder) {
  const hub = Object.assign(await hubForTest(), switches);
  const commit = hub.addRepo('acme/tiny', checkpoint);
  const inspection = await inspectSource({ type: 'hub', repo: 'acme/tiny' }, 'q8_0', { endpoint: hub.url });
  const root = newFolder();
  const start = () => startJob(inspection, root, { HF_ENDPOINT: hub.url });
  const weightRequests = () => hub.requests.filter(({ kind }) => kind === 'weights');
  return { hub, commit, inspection, root, store: createStore(root), start, weightRequests };
}

async function expectSuccess(job: ReturnType<typeof startJob>) {
  const result = await job.ended;
  expect(result).toMatchObject({ code: 0, last: { type: 'done' }, stderr: '' });
  expect(sha256(job.model())).toBe(sha256(expected));
  return result.lines;
}

test('converts the pinned commit with one request for the weights, and only once', async () => {
  const { hub, commit, inspection, root, store, start, weightRequests } = await setUp();
  hub.addRepo('acme/tiny', await makeCheckpoint(scratch));
  const progress = (await expectSuccess(start())).filter((line) => line.type === 'progress');
  expect(progress[0]).toMatchObject({ done: 0 });
  expect(progress.at(-1)).toEqual({ type: 'progress', done: expected.length, total: expected.length, unit: 'bytes' });
  expect(weightRequests()).toHaveLength(1);
  expect(readdirSync(join(root, inspection.artifact))).toEqual(ARTIFACT_FILES);

  const manifest = (await store.manifest(inspection.artifact))!;
  expect(manifest).toMatchObject({ size: expected.length, source: { model: 'acme/tiny', revision: commit } });
  const hashes = [0, 1, 2, 3, 4].map((i) => sha256(expected.subarray(i * layout.partSize, (i + 1) * layout.partSize)));
  expect(manifest.parts.map((part) => part.sha256)).toEqual(hashes);

  hub.requests.length = 0;
  expect((await start().ended).lines).toEqual([{ type: 'done' }]);
  expect(hub.requests).toEqual([]);
});

test('gives the same bytes from shards, with one request each', async () => {
  const { start, weightRequests } = await setUp({}, await makeCheckpoint(scratch, { ...SEVERAL_PARTS, shards: 3 }));
  await expectSuccess(start());
  expect(weightRequests()).toHaveLength(3);
});

describe.each([
  ['the Hub', {}],
  ['a bare mirror', { ignoreRange: true, noListing: true, noCommit: true }],
])('from %s', (_, switches) => {
  test('goes on where a connection dropped', async () => {
    const { hub, start, weightRequests } = await setUp(switches);
    hub.dropNext(3);
    await expectSuccess(start());
    const starts = weightRequests().map((request) => request.start);
    expect(new Set(starts).size).toBe(4);
    expect(starts).toEqual(starts.toSorted((a, b) => a - b));
  });

  test('resumes from the finished parts after SIGKILL', async () => {
    const { hub, inspection, store, start, weightRequests } = await setUp(switches);
    const gate = hub.hold('weights');
    const killed = start();
    await gate.held;
    const upload = { artifact: inspection.artifact, file: 'model.gguf' as const, ...layout };
    await vi.waitUntil(async () => (await store.listParts(upload)).length === 2, { timeout: 60_000 });
    killed.child.kill('SIGKILL');
    await killed.ended;
    gate.release();
    expect(await store.manifest(inspection.artifact)).toBeUndefined();

    const lines = await expectSuccess(start());
    expect(lines.find((line) => line.type === 'progress')).toMatchObject({ done: 2 * layout.partSize });
    expect(weightRequests()[1]!.start).toBeGreaterThan(0.4 * inspection.source_bytes);
  });
});

const EXPERTS = { architecture: 'qwen3moe', experts: 24, hidden: 512, layers: 1 } as const;

test('stacks experts that are saved by name across shards, with one request each', async () => {
  const { start, weightRequests } = await setUp({}, await makeCheckpoint(scratch, { ...EXPERTS, shards: 3 }));
  const job = start();
  expect(await job.ended).toMatchObject({ code: 0 });
  expect(weightRequests()).toHaveLength(3);
  expect(sha256(job.model())).toBe(sha256(readFileSync(await convertFolder(await makeCheckpoint(scratch, EXPERTS)))));
});

test.each([{ architecture: 'llama' }, { architecture: 'gpt2' }, EXPERTS] as const)(
  'fills in any missing parts of $architecture',
  async (options) => {
    const checkpoint = await makeCheckpoint(scratch, { hidden: 768, layers: 6, dtype: 'BF16', ...options });
    const whole = readFileSync(await convertFolder(checkpoint));
    const inspection = await inspectSource(disk(checkpoint), 'q8_0', OFFLINE);
    const root = newFolder();
    const store = createStore(root);
    const upload = await store.begin(inspection.artifact, partLayoutOf(whole.length), 'model.gguf');
    for (const number of [1, 3]) {
      await store.putPart(upload, number, whole.subarray((number - 1) * upload.partSize, number * upload.partSize));
    }
    const job = startJob(inspection, root);
    expect(await job.ended).toMatchObject({ code: 0 });
    expect(sha256(job.model())).toBe(sha256(whole));
  },
);

test('two attempts at once both end well', async () => {
  const { hub, inspection, root, start } = await setUp();
  const gate = hub.hold((request) => request === hub.requests.find(({ kind }) => kind === 'weights'));
  const slow = start();
  await gate.held;
  await expectSuccess(start());
  gate.release();
  await expectSuccess(slow);
  expect(readdirSync(join(root, inspection.artifact))).toEqual(ARTIFACT_FILES);
});

test('reports an outage as retryable', async () => {
  const { hub, start } = await setUp();
  hub.failNext(429, 1, { 'retry-after': '9' }, 'weights');
  expect(await start().ended).toMatchObject({ code: 1, last: { type: 'error', retryable: true, retry_after: 9 } });
  await expectSuccess(start());
});

test('copies a ready GGUF file as it is', async () => {
  await expectSuccess(startJob(await inspectSource(disk(readyFile), 'q8_0', OFFLINE), newFolder()));
});

test("an artifact's name follows every stretch of a large file, and not the folder's place", async () => {
  const copy = newFolder();
  cpSync(folder, copy, { recursive: true });
  const nameOf = async (path: string) => (await inspectSource(disk(path), 'q8_0', OFFLINE)).artifact;
  const names = new Set([await nameOf(folder), await nameOf(copy)]);
  expect(names.size).toBe(1);

  const weights = readFileSync(join(copy, 'model.safetensors'));
  for (const at of [2 ** 24 - 1, 2 ** 24, weights.length - 1]) {
    weights[at]! ^= 1;
    await writeFile(join(copy, 'model.safetensors'), weights);
    names.add(await nameOf(copy));
  }
  expect(names.size).toBe(4);
});

describe('a folder that changes is refused, and leaves nothing,', () => {
  test('after it was inspected', async () => {
    const checkpoint = await makeCheckpoint(scratch);
    const other = await makeCheckpoint(scratch, { seed: 1 });
    const inspection = await inspectSource(disk(checkpoint), 'q8_0', OFFLINE);
    await copyFile(join(other, 'model.safetensors'), join(checkpoint, 'model.safetensors'));
    const root = newFolder();
    expect(await startJob(inspection, root).ended).toMatchObject({
      code: 1,
      last: { type: 'error', retryable: false, message: expect.stringContaining(`${checkpoint} has changed`) },
    });
    expect(readdirSync(root)).toEqual([]);
  });

  test('during the conversion', async () => {
    const checkpoint = await makeCheckpoint(scratch);
    const root = newFolder();
    const converting = withModel({ ref: disk(checkpoint) }, 'q8_0', OFFLINE, async (model) => {
      await appendFile(join(checkpoint, 'model.safetensors'), 'more');
      const ggmlLibrary = () => Promise.resolve(tools.ggml_library);
      return convertModel(model, { store: createStore(root), ggmlLibrary, onLine: () => undefined });
    });
    await expect(converting).rejects.toThrow(/model\.safetensors changed while/);
    expect(readdirSync(root)).toEqual([]);
  });
});

describe('convertStandalone', () => {
  const convert = (model: string, out: string, endpoint = OFFLINE.endpoint, signal?: AbortSignal) => {
    const env = { ...process.env, HF_ENDPOINT: endpoint, HF_TOKEN: '' };
    return convertStandalone({ model, out, quantization: 'q8_0', env, signal, onLine: () => undefined });
  };

  test('rides out an outage, keeps other files, and replaces only its own result', async () => {
    const { hub } = await setUp();
    const out = newFolder();
    await writeFile(join(out, 'notes.txt'), 'mine');
    hub.failNext(503, 2, { 'retry-after': '0' }, 'weights');
    const manifest = await convert('acme/tiny', out, hub.url);
    expect(JSON.parse(readFileSync(join(out, 'manifest.json'), 'utf8'))).toEqual(manifest);
    expect(sha256(readFileSync(join(out, 'model.gguf')))).toBe(sha256(expected));

    await expect(convert(join(out, 'model.gguf'), out)).rejects.toThrow(/both the source and the result/);
    const { size } = await convert(await makeCheckpoint(scratch), out);
    expect(readFileSync(join(out, 'model.gguf')).length).toBe(size);
    expect(readdirSync(out)).toEqual([...ARTIFACT_FILES, 'notes.txt'].sort());
  });

  test('keeps an embedding model at 16 bits by default, as a submission does', async () => {
    const chat = await makeCheckpoint(scratch);
    const embedder = await asEmbedder(await makeCheckpoint(scratch), { pooling_mode: 'lasttoken' });
    const byDefault = (model: string) =>
      convertStandalone({ model, out: newFolder(), env: {}, onLine: () => undefined });
    expect([await byDefault(chat), await byDefault(embedder)]).toMatchObject([
      { quantization: 'q8_0' },
      { quantization: 'f16' },
    ]);
  });

  test('gives up on a lasting outage', async () => {
    const hub = await hubForTest();
    hub.failNext(503, Infinity, { 'retry-after': '0' });
    await expect(convert('acme/tiny', newFolder(), hub.url)).rejects.toMatchObject({ name: 'Outage' });
  });

  test('leaves no model under its final name when it is interrupted', async () => {
    const { hub } = await setUp();
    const out = newFolder();
    const controller = new AbortController();
    const gate = hub.hold('weights');
    const converting = convert('acme/tiny', out, hub.url, controller.signal);
    await gate.held;
    controller.abort();
    await expect(converting).rejects.toMatchObject({ name: 'AbortError' });
    expect(readdirSync(out)).toEqual(['.slipway-partial']);
  });

  test.each(['model.gguf', 'manifest.json'])("does not overwrite someone else's %s", async (file) => {
    const out = newFolder();
    await writeFile(join(out, file), 'mine');
    await expect(convert(await makeCheckpoint(scratch), out)).rejects.toThrow(/not as Slipway wrote it/);
    expect(readdirSync(out)).toEqual([file]);
    expect(readFileSync(join(out, file), 'utf8')).toBe('mine');
  });
});
