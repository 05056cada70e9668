import { isUnder } from '../../domain/access/allowed-sources.js';
import { labelOf, pathOf, type FolderRef } from '../../domain/checkpoint/source.js';
import { placeInRun, TOKENIZER_FILES } from '../../domain/checkpoint/training-run.js';
import { Refusal } from '../../domain/support/errors.js';
import type { Entry, SourceOptions } from './source.js';

/** Files that are read from another folder or prefix than a source's own. */
export interface Borrowed {
  from: string;
  files: string[];
}

/** A Trainer that was given no tokenizer saves none, and scripts then save it once, at the top of the run's folder. */
export async function runTokenizerFor(
  ref: FolderRef,
  { allowed }: SourceOptions,
  list: (path: string) => Promise<Entry[]>,
): Promise<Borrowed | undefined> {
  const { run: from } = placeInRun(pathOf(ref));
  const run = ref.type === 'disk' ? { ...ref, path: from || '/' } : { ...ref, prefix: from };
  if (from === pathOf(ref) || (allowed && !isUnder(labelOf(run), allowed))) return undefined;

  const tokenizerIn = async (folder: FolderRef): Promise<string[]> =>
    (await list(pathOf(folder))).map(({ name }) => name).filter((name) => TOKENIZER_FILES.includes(name));
  try {
    // One tokenizer's files are never mixed with another's.
    return (await tokenizerIn(ref)).length > 0 ? undefined : { from: pathOf(run), files: await tokenizerIn(run) };
  } catch (error) {
    if (error instanceof Refusal) return undefined;
    throw error;
  }
}
