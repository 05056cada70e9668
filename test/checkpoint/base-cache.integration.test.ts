import {
  existsSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  statSync,
  symlinkSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { inspectSource } from '../../application/checkpoint/inspect.js';
import { convertStandalone } from '../../jobs/convert/standalone.js';
import { makeCheckpoint } from '../support/checkpoints.js';
import { HUB_TOKEN } from '../support/hub.js';
import { makeAdapter } from '../support/tiny-adapter.js';
import { until } from '../support/until.js';
import { cacheAt, openCached } from './base-cache.js';
import { convertFolder, disk, hubForTest, scratchFolder, sha256, startJob } from './harness.js';

const BLOCK = 8 * 2 ** 20;
const hidden = 512;
const scratch = scratchFolder();
const newFolder = () => mkdtempSync(join(scratch, 'out-'));
/** Of four blocks. */
const base = await makeCheckpoint(scratch, { hidden, intermediate: 1536, layers: 5 });
const weights = readFileSync(join(base, 'model.safetensors'));

async function setUp(size?: number) {
  const hub = await hubForTest();
  hub.addRepo('acme/base', base);
  const cache = cacheAt(join(newFolder(), 'bases'), size);
  const open = (repo = 'acme/base', options = {}) => openCached(repo, cache, { endpoint: hub.url, ...options });
  const readAll = async (repo?: string, options = {}) =>
    expect((await (await open(repo, options)).readAll()).equals(weights)).toBe(true);
  const blocks = () =>
    (existsSync(cache.location) ? readdirSync(cache.location, { recursive: true, encoding: 'utf8' }) : [])
      .filter((file) => /\/[0-9a-f]+-\d+$/.test(file))
      .map((file) => join(cache.location, file))
      .sort();
  const downloads = () => hub.requests.filter(({ kind }) => kind === 'weights');
  return { hub, cache, open, readAll, blocks, downloads };
}

describe('the cache of bases', () => {
  test('gives twenty readers at once the bytes of one download', async () => {
    const { hub, readAll } = await setUp();
    await Promise.all(Array.from({ length: 20 }, () => readAll()));
    expect(hub.weightBytesSent).toBe(weights.length);
  });

  test('takes no block that is cut off or damaged', async () => {
    const { readAll, blocks, downloads } = await setUp();
    await readAll();
    const [, cutOff, , damaged] = blocks();
    truncateSync(cutOff!, 1000);
    writeFileSync(damaged!, Buffer.alloc(statSync(damaged!).size));
    await readAll();
    await readAll();
    expect(downloads().map(({ start }) => start)).toEqual([0, BLOCK, 3 * BLOCK]);
  });

  test('evicts the base that was used longest ago, and tells revisions apart', async () => {
    const { hub, open, readAll, blocks, downloads } = await setUp(2.5 * weights.length);
    for (const repo of ['acme/b', 'acme/c']) hub.addRepo(repo, base);
    for (const repo of ['acme/base', 'acme/b', 'acme/base', 'acme/c', 'acme/base', 'acme/b']) await readAll(repo);
    expect(downloads().map(({ repo }) => repo)).toEqual(['acme/base', 'acme/b', 'acme/c', 'acme/b']);
    expect(blocks()).toHaveLength(8);

    const next = await makeCheckpoint(scratch);
    hub.addRepo('acme/base', next);
    expect(await (await open()).readAll()).toEqual(readFileSync(join(next, 'model.safetensors')));
  });

  test('stays in its bound when a base in use is evicted, whose reader goes on', async () => {
    const { hub, open, readAll, blocks } = await setUp(1.5 * weights.length);
    hub.addRepo('acme/other', base);
    const reader = await open();
    await reader.read(0, 100);
    await until('its first block is stored', () => blocks().length === 1);
    await readAll('acme/other');
    expect((await reader.readAll()).equals(weights)).toBe(true);
    expect(reader.lines.at(-1)).toMatch(/without the cache: it was evicted/);
    expect(blocks()).toHaveLength(4);
  });

  test.skipIf(!existsSync('/dev/full'))('gives its room back when the disk fills, and its reader goes on', async () => {
    const { cache, open, blocks } = await setUp();
    const reader = await open();
    await reader.read(0, 100);
    symlinkSync('/dev/full', (await until('its first block is stored', () => blocks()[0])).replace(/0$/, '1'));
    expect((await reader.readAll()).equals(weights)).toBe(true);
    expect(reader.lines.at(-1)).toMatch(/without the cache: ENOSPC/);
    expect(readdirSync(cache.location)).toEqual([]);
  });

  test('does not wait for ever for a reader that has stopped', async () => {
    const { open, readAll } = await setUp();
    await (await open()).read(0, 100);
    await readAll('acme/base', { stallSeconds: 1 });
  });

  test.each([
    [{ size: 1e6 }, /without the cache: it takes 3\d\.\d MB, and base_cache\.size is 1\.0 MB/],
    [{ min_free_disk: 1e15 }, /without the cache: .* the disk can spare 0 kB/],
    [{ location: join(base, 'config.json', 'bases') }, /without the cache: ENOTDIR/],
  ])('streams the base with %j', async (change, says) => {
    const { cache, open, blocks } = await setUp();
    Object.assign(cache, change);
    const reader = await open();
    expect((await reader.readAll()).equals(weights)).toBe(true);
    expect([reader.lines, blocks()]).toEqual([[expect.stringMatching(says)], []]);
  });
});

describe('conversions', () => {
  async function adapterOn({ hub, cache }: Awaited<ReturnType<typeof setUp>>, seed: number, token?: string) {
    const adapter = await makeAdapter(scratch, 'acme/base', { hidden, seed });
    const inspection = await inspectSource(disk(adapter), 'q8_0', { endpoint: hub.url, token });
    const root = newFolder();
    const start = (env = {}) => startJob({ ...inspection, base_cache: cache }, root, { HF_ENDPOINT: hub.url, ...env });
    const expected = async () =>
      sha256(readFileSync(await convertFolder(await makeAdapter(scratch, base, { hidden, seed }))));
    return { adapter, start, expected };
  }

  test('take over from a job that was killed, where its download stopped', async () => {
    const site = await setUp();
    const { hub, blocks, downloads } = site;
    const adapters = await Promise.all([0, 1, 2].map((seed) => adapterOn(site, seed)));
    const gate = hub.hold((request) => request === downloads()[0]);
    const killed = adapters[0]!.start();
    await until('it has stored a block', () => blocks().some((file) => statSync(file).size > BLOCK));
    const jobs = adapters.slice(1).map(({ start }) => start());
    killed.child.kill('SIGKILL');
    await killed.ended;
    jobs.unshift(adapters[0]!.start());

    for (const [index, job] of jobs.entries()) {
      expect(await job.ended).toMatchObject({ code: 0, stderr: '' });
      expect(sha256(job.model())).toBe(await adapters[index]!.expected());
    }
    gate.release();
    expect(downloads().map(({ start }) => start)).toEqual([0, BLOCK]);
  });

  test('share a gated base between engines, and only with those who may read it', async () => {
    const site = await setUp();
    const { hub, cache } = site;
    const revision = hub.addRepo('acme/base', base, { gated: true });
    const { adapter, start } = await adapterOn(site, 0, HUB_TOKEN);
    const env = { HF_ENDPOINT: hub.url, HF_TOKEN: HUB_TOKEN };
    const job = { model: adapter, out: newFolder(), env, baseCache: () => cache, onLine: () => undefined };
    const { source } = await convertStandalone({ ...job, quantization: 'none' });
    expect(source).toMatchObject({ model: adapter, base: { type: 'hub', model: 'acme/base', revision } });

    expect((await start().ended).last).toMatchObject({ type: 'error', message: expect.stringMatching(/is gated/) });
    expect((await start(env).ended).last).toEqual({ type: 'done' });
    expect(hub.weightBytesSent).toBe(weights.length);

    const overItself = convertStandalone({ ...job, base: job.out, quantization: 'none' });
    await expect(overItself).rejects.toThrow(/both the source and the result/);
  });
});
