import { randomUUID } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { convertStandalone } from '../../../jobs/convert/standalone.js';
import { cacheAt, openCached } from '../../checkpoint/base-cache.js';
import { convertFolder, hubForTest, scratchFolder } from '../../checkpoint/harness.js';
import { makeCheckpoint } from '../../support/checkpoints.js';
import { makeAdapter } from '../../support/tiny-adapter.js';
import { weed } from './servers.js';

const scratch = scratchFolder();
const newUri = () => `s3://models/${randomUUID()}`;

describe("adapters' bases", () => {
  test('are cached in a bucket for jobs that share no disk, under its bound', async () => {
    const base = await makeCheckpoint(scratch, { hidden: 512, intermediate: 1536, layers: 3 });
    const weights = readFileSync(join(base, 'model.safetensors'));
    const hub = await hubForTest();
    for (const repo of ['acme/base', 'acme/other']) hub.addRepo(repo, base);
    const cache = cacheAt(newUri(), 1.5 * weights.length);
    const open = (repo: string, env = weed.env) => openCached(repo, cache, { endpoint: hub.url, env });

    const first = await open('acme/base');
    await first.read(0, 100);
    const readers = [first, await open('acme/base'), await open('acme/base')];
    for (const bytes of await Promise.all(readers.map(({ readAll }) => readAll()))) {
      expect(bytes.equals(weights)).toBe(true);
    }
    expect(hub.weightBytesSent).toBe(weights.length);

    const kept = await weed.everything(cache.location);
    await (await open('acme/other')).readAll();
    const now = await weed.everything(cache.location);
    expect([now.length, now.filter((key) => kept.includes(key))]).toEqual([4, []]);

    const readOnly = await open('acme/base', weed.readOnlyEnv);
    expect((await readOnly.readAll()).equals(weights)).toBe(true);
    expect(readOnly.lines).toEqual([expect.stringMatching(/without the cache/)]);
  });

  test('may be in a bucket, like the adapter, if the user names them', async () => {
    const folder = await makeCheckpoint(scratch);
    const model = newUri();
    const base = newUri();
    await weed.putFolder(base, folder);
    await weed.putFolder(model, await makeAdapter(scratch, base));
    const out = join(scratch, 'out');
    const cache = cacheAt(join(scratch, 'bases'));
    const job = { model, out, env: weed.env, baseCache: () => cache, onLine: () => undefined };
    await expect(convertStandalone({ ...job, quantization: 'q8_0' })).rejects.toThrow(/may name only a Hub repo/);

    await convertStandalone({ ...job, base, quantization: 'q8_0' });
    const expected = readFileSync(await convertFolder(await makeAdapter(scratch, folder)));
    expect(readFileSync(join(out, 'model.gguf')).equals(expected)).toBe(true);
    expect(readdirSync(cache.location)).toHaveLength(1);
  });
});
