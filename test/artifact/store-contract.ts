import { randomBytes } from 'node:crypto';
import { mkdtempSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { fetchArtifact } from '../../adapters/store/fetch.js';
import type { Store } from '../../adapters/store/index.js';
import { Refusal } from '../../domain/support/errors.js';
import type { ArtifactPart } from '../../domain/artifact/manifest.js';
import { sha256 } from '../checkpoint/harness.js';

/** All but `open` go round the store. */
interface EmptyStore {
  open: () => Store;
  read: (uri: string) => Promise<Buffer>;
  write: (uri: string, bytes: Buffer) => Promise<unknown>;
  everything: () => Promise<string[]>;
}

export const NAME = 'a'.repeat(32);
export const OTHER = 'b'.repeat(32);
export const partSize = 5 * 2 ** 20;
export const content = randomBytes(2 * partSize + 1000);
export const layout = { size: content.length, partSize };
export const part = (number: number) => content.subarray((number - 1) * partSize, number * partSize);

export const manifestOf = (artifact: string, parts: ArtifactPart[]) => ({
  artifact,
  format: 'gguf' as const,
  quantization: 'q8_0',
  converter_version: 1,
  source: { type: 'hub', model: 'acme/tiny', revision: 'c'.repeat(40) },
  file: 'model.gguf' as const,
  size: content.length,
  parts,
  side_files: [{ name: 'head.json', size: 2, sha256: sha256(Buffer.from('{}')) }],
});

export async function storeWhole(store: Store, artifact: string) {
  const upload = await store.begin(artifact, layout, 'model.gguf');
  const parts = await Promise.all([1, 2, 3].map((number) => store.putPart(upload, number, part(number))));
  await store.putFile(artifact, 'head.json', Buffer.from('{}'));
  await store.complete(upload, manifestOf(artifact, parts));
  return { upload, manifest: manifestOf(artifact, parts) };
}

/** What every store must do. */
export function storeContract(scratch: string, make: () => EmptyStore) {
  test('finds an open upload again, and has an artifact only once it is complete', async () => {
    const { open, read } = make();
    const first = open();
    const last = await first.putPart(await first.begin(NAME, layout, 'model.gguf'), 3, part(3));
    expect(last).toEqual({ number: 3, size: 1000, sha256: sha256(part(3)) });

    const store = open();
    const upload = await store.begin(NAME, layout, 'model.gguf');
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
    const store = make().open();
    const upload = await store.begin(NAME, layout, 'model.gguf');
    const parts = [await store.putPart(upload, 1, part(1))];
    await expect(store.complete(upload, manifestOf(NAME, parts))).rejects.toThrow();
    expect(await store.manifest(NAME)).toBeUndefined();
  });

  test.each(['abort', 'remove'])('leaves nothing after %s, even if the writer goes on', async (how) => {
    const { open, everything } = make();
    const store = open();
    const upload = await store.begin(NAME, layout, 'model.gguf');
    await store.putPart(upload, 1, part(1));
    for (let times = 0; times < 2; times++) await (how === 'abort' ? store.abort(upload) : store.remove(NAME));
    await expect(store.putPart(upload, 2, part(2))).rejects.toThrow();
    expect(await everything()).toEqual([]);
  });

  test('keeps a finished artifact on abort, and removes only the one named', async () => {
    const store = make().open();
    const { upload, manifest } = await storeWhole(store, NAME);
    await storeWhole(store, OTHER);
    await store.abort(upload);
    await store.remove(OTHER);
    expect(await store.manifest(NAME)).toEqual(manifest);
    expect(await store.manifest(OTHER)).toBeUndefined();
    expect(await store.list()).toEqual([NAME]);
  });

  test('spares a copy that was made again while a deleter was frozen', async () => {
    const { open, everything } = make();
    const store = open();
    await storeWhole(store, NAME);
    let asked = 0;
    // Its first answer was true when it was read, and arrives late.
    await open().remove(NAME, async () => {
      if (asked++ > 0) return false;
      await store.remove(NAME);
      await storeWhole(store, NAME);
      const { now } = Date;
      const clock = vi.spyOn(Date, 'now').mockImplementation(() => now() + 10_000);
      onTestFinished(() => clock.mockRestore());
      return true;
    });
    const folder = await fetchArtifact(store, NAME, mkdtempSync(join(scratch, 'copy-')));
    expect(sha256(readFileSync(join(folder, 'model.gguf')))).toBe(sha256(content));
    await store.remove(NAME);
    expect(await everything()).toEqual([]);
  });

  test.each(['', '..', 'aaaa'])('refuses to remove %j', async (name) => {
    await expect(make().open().remove(name)).rejects.toThrow(Refusal);
  });

  test('lets two attempts at once both end well, and leaves only the artifact', async () => {
    const { open, read, everything } = make();
    // As the convert job does, one that fails takes the other's result.
    const attempt = (store: Store) => storeWhole(store, NAME).catch(() => undefined);
    const ends = await Promise.all([attempt(open()), attempt(open())]);
    const store = open();
    const { upload, manifest } = ends.find(Boolean)!;
    await store.abort(upload);
    expect(await store.manifest(NAME)).toEqual(manifest);
    expect(sha256(await read(`${store.uri(NAME)}/model.gguf`))).toBe(sha256(content));
    const files = (await everything()).filter((file) => file !== NAME).sort();
    expect(files).toEqual(['head.json', 'manifest.json', 'model.gguf'].map((file) => `${NAME}/${file}`));
  });

  test('gives a runtime the files only if each matches the manifest', async () => {
    const { open, write } = make();
    const store = open();
    const fetch = () => fetchArtifact(store, NAME, mkdtempSync(join(scratch, 'copy-')));
    await expect(fetch()).rejects.toThrow(/has no manifest.json/);
    await storeWhole(store, NAME);
    const folder = await fetch();
    expect(sha256(readFileSync(join(folder, 'model.gguf')))).toBe(sha256(content));
    expect(readFileSync(join(folder, 'head.json'), 'utf8')).toBe('{}');

    await write(`${store.uri(NAME)}/model.gguf`, Buffer.from(content).fill(0, partSize + 9, partSize + 99));
    await expect(fetch()).rejects.toThrow(/damaged: part 2 of model.gguf/);
    await write(`${store.uri(NAME)}/model.gguf`, content.subarray(0, 2 * partSize));
    await expect(fetch()).rejects.toThrow(/damaged: part 3 of model.gguf/);
    await write(`${store.uri(NAME)}/head.json`, Buffer.from('[]'));
    await expect(fetch()).rejects.toThrow(/damaged: "head.json"/);
  });
}
