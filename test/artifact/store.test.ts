import { mkdtempSync } from 'node:fs';
import { open, readdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { describe, expect, test } from 'vitest';
import { createStore } from '../../adapters/store/index.js';
import { partCountOf, partLayoutOf } from '../../domain/artifact/manifest.js';
import { scratchFolder } from '../checkpoint/harness.js';
import { layout, NAME, part, partSize, storeContract } from './store-contract.js';

const scratch = scratchFolder();

function emptyStore() {
  const root = mkdtempSync(join(scratch, 'a store #'));
  return {
    open: () => createStore(pathToFileURL(root).href),
    read: (uri: string) => readFile(new URL(uri)),
    write: (uri: string, bytes: Buffer) => writeFile(new URL(uri), bytes),
    everything: () => readdir(root, { recursive: true }),
  };
}

describe('the folder store', () => storeContract(scratch, emptyStore));

test('the folder store forgets a part whose bytes did not reach the disk', async () => {
  const store = emptyStore().open();
  const upload = await store.begin(NAME, layout, 'model.gguf');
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
