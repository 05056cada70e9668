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
  if (from === pathOf(ref)) return undefined;

  const tokenizerIn = async (folder: FolderRef): Promise<string[]> =>
    (await list(pathOf(folder))).map(({ name }) => name).filter((name) => TOKENIZER_FILES.includes(name));
  let files: string[];
  try {
    // One tokenizer's files are never mixed with another's.
    if ((await tokenizerIn(ref)).length > 0) return undefined;
    files = await tokenizerIn(run);
  } catch (error) {
    if (error instanceof Refusal) return undefined;
    throw error;
  }
  // Doing without would give an adapter its base's tokenizer, and its job, which has no list, the run's.
  if (files.length > 0 && allowed && !isUnder(labelOf(run), allowed)) {
    throw new Refusal(
      `${labelOf(ref)} has no tokenizer, and its run's is outside allowed_sources. Save the tokenizer beside the weights.`,
    );
  }
  return { from: pathOf(run), files };
}
