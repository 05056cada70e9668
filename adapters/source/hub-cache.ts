import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Refusal } from '../../domain/support/errors.js';

/** For a repo's folder in the Hub's cache, the snapshot that transformers would load. Any other folder is itself. */
export async function snapshotIn(folder: string): Promise<string> {
  const list = (path: string): Promise<string[]> => readdir(path).catch(() => []);
  const snapshots = (await list(join(folder, 'snapshots'))).filter((name) => !name.startsWith('.'));
  if (snapshots.length === 0) return folder;
  if ((await list(folder)).some((name) => name === 'config.json' || /\.gguf$/i.test(name))) return folder;

  const main = (await readFile(join(folder, 'refs', 'main'), 'utf8').catch(() => '')).trim();
  const chosen = snapshots.length === 1 ? snapshots[0] : snapshots.find((name) => name === main);
  if (chosen) return join(folder, 'snapshots', chosen);
  throw new Refusal(
    `${folder} holds ${snapshots.length} snapshots, and refs/main names none of them. ` +
      `Submit one, such as ${join(folder, 'snapshots', snapshots[0]!)}.`,
  );
}
