import { mkdirSync, mkdtempSync, renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterAll, expect, it } from 'vitest';
import { chooseFiles } from '../../jobs/upload/index.js';
import { makeCheckpoint } from '../support/checkpoints.js';

const root = mkdtempSync(join(tmpdir(), 'slipway-links-'));
afterAll(() => rmSync(root, { recursive: true, force: true }));

function outside(path: string) {
  mkdirSync(dirname(join(root, path)), { recursive: true });
  return join(root, path);
}

it.each(['.ssh/id_ed25519', 'notes/vocab.txt'])('does not send %s through a link', async (path) => {
  const folder = await makeCheckpoint(root);
  writeFileSync(outside(path), 'private');
  symlinkSync(outside(path), join(folder, 'vocab.txt'));
  await expect(chooseFiles(folder, 'q8_0')).rejects.toThrow(/vocab\.txt is a link to .*nothing was sent/);
});

it("follows links to weights, to another model's files and into the Hub's cache", async () => {
  const folder = await makeCheckpoint(root);
  const targets = {
    'model.safetensors': 'big/weights',
    'tokenizer.json': 'base/tokenizer.json',
    'config.json': `blobs/${'3f'.repeat(20)}`,
  };
  for (const [file, target] of Object.entries(targets)) {
    renameSync(join(folder, file), outside(target));
    symlinkSync(outside(target), join(folder, file));
  }
  const { files } = await chooseFiles(folder, 'q8_0');
  expect(files.map(({ name }) => name)).toEqual(expect.arrayContaining(Object.keys(targets)));
});
