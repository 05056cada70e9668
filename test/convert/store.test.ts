import { randomBytes } from 'node:crypto';
import { mkdtempSync, readdirSync } from 'node:fs';
import { open, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { describe, expect, test } from 'vitest';
import { createStore, type Store } from '../../adapters/store/index.js';
import { Refusal } from '../../domain/errors.js';
import { partCountOf, partLayoutOf, type Part } from '../../domain/manifest.js';
import { scratchFolder, sha256 } from './harness.js';

const scratch = scratchFolder();
const [NAME, OTHER] = ['a'.repeat(32), 'b'.repeat(32)];
const partSize = 5 * 2 ** 20;
const content = randomBytes(2 * partSize + 1000);
const layout = { size: content.length, partSize };
const part = (number: number) => content.subarray((number - 1) * partSize, number * partSize);

const manifestOf = (artifact: string, parts: Part[]) => ({
  artifact,
  format: 'gguf' as const,
  quantization: 'q8_0',
  converter_version: 1,
  source: { type: 'hub', model: 'acme/tiny', revision: 'c'.repeat(40) },
  file: 'model.gguf',
  size: content.length,
  parts,
});

async function storeWhole(store: Store, artifact: string) {
  const upload = await store.begin(artifact, layout);
  const parts = await Promise.all([1, 2, 3].map((number) => store.putPart(upload, number, part(number))));
  await store.complete(upload, manifestOf(artifact, parts));
  return { upload, manifest: manifestOf(artifact, parts) };
}

/** Each gives an empty store's URI, and ways to look at it that do not go through the store. */
const IMPLEMENTATIONS = {
  folder: () => {
    const root = mkdtempSync(join(scratch, 'a store #'));
    return {
      uri: pathToFileURL(root).href,
      read: (uri: string) => readFile(new URL(uri)),
      everything: () => Promise.resolve(readdirSync(root, { recursive: true })),
    };
  },
};

describe.each(Object.entries(IMPLEMENTATIONS))('the %s store', (_, make) => {
  test('finds an open upload again, and has an artifact only once it is complete', async () => {
    const { uri, read } = make();
    const first = createStore(uri);
    const last = await first.putPart(await first.begin(NAME, layout), 3, part(3));
    expect(last).toEqual({ number: 3, size: 1000, sha256: sha256(part(3)) });

    const store = createStore(uri);
    const upload = await store.begin(NAME, layout);
    expect(await store.listParts(upload)).toEqual([last]);
    for (const number of [2, 1, 2]) await store.putPart(upload, number, part(number));
    const manifest = manifestOf(NAME, await store.listParts(upload));
    expect(manifest.parts.map(({ number }) => number)).toEqual([1, 2, 3]);
    expect(await store.manifest(NAME)).toBeUndefined();
    expect(await store.list()).toEqual([NAME]);

    await store.complete(upload, manifest);
    expect(await first.manifest(NAME)).toEqual(manifest);
    expect(sha256(await read(`${store.uri(NAME)}/model.gguf`))).toBe(sha256(content));
    expect(JSON.parse(String(await read(`${store.uri(NAME)}/manifest.json`)))).toEqual(manifest);
  });

  test('does not complete with a part missing', async () => {
    const store = createStore(make().uri);
    const upload = await store.begin(NAME, layout);
    const parts = [await store.putPart(upload, 1, part(1))];
    await expect(store.complete(upload, manifestOf(NAME, parts))).rejects.toThrow();
    expect(await store.manifest(NAME)).toBeUndefined();
  });

  test.each(['abort', 'remove'])('leaves nothing after %s, even if the writer goes on', async (how) => {
    const { uri, everything } = make();
    const store = createStore(uri);
    const upload = await store.begin(NAME, layout);
    await store.putPart(upload, 1, part(1));
    for (let times = 0; times < 2; times++) await (how === 'abort' ? store.abort(upload) : store.remove(NAME));
    await expect(store.putPart(upload, 2, part(2))).rejects.toThrow();
    expect(await everything()).toEqual([]);
  });

  test('keeps a finished artifact on abort, and removes only the one named', async () => {
    const store = createStore(make().uri);
    const { upload, manifest } = await storeWhole(store, NAME);
    await storeWhole(store, OTHER);
    await store.abort(upload);
    await store.remove(OTHER);
    expect(await store.manifest(NAME)).toEqual(manifest);
    expect(await store.manifest(OTHER)).toBeUndefined();
    expect(await store.list()).toEqual([NAME]);
  });

  test.each(['', '..', 'aaaa'])('refuses to remove %j', async (name) => {
    await expect(createStore(make().uri).remove(name)).rejects.toThrow(Refusal);
  });
});

test('the folder store forgets a part whose bytes did not reach the disk', async () => {
  const store = createStore(IMPLEMENTATIONS.folder().uri);
  const upload = await store.begin(NAME, layout);
  const [kept] = await Promise.all([1, 2].map((number) => store.putPart(upload, number, part(number))));
  const file = await open(new URL(`${store.uri(NAME)}/model.gguf`), 'r+');
  await file.write(Buffer.alloc(4096), 0, 4096, partSize);
  await file.close();
  expect(await store.listParts(upload)).toEqual([kept]);
});

test.each([1, 1e9, 84e9, 500e9])('a file of %d bytes is cut within the limits of S3', (size) => {
  expect(partLayoutOf(size).partSize).toBeGreaterThanOrEqual(5 * 2 ** 20);
  expect(partCountOf(partLayoutOf(size))).toBeLessThanOrEqual(10_000);
});
