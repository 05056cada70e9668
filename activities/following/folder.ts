import { entriesOf, openSource } from '../../adapters/source/open.js';
import { hasFile } from '../../adapters/source/reading.js';
import type { Entry } from '../../adapters/source/source.js';
import { labelsOrFinal, twinOf, unknownNames } from '../../application/checkpoint/choose-models.js';
import {
  modelFoldersIn,
  otherFoldersIn,
  savedModelOf,
  type ModelFolder,
} from '../../application/checkpoint/trainer-folder.js';
import { labelOf, type FolderRef } from '../../domain/checkpoint/source.js';
import { isModelFile, sight, stampOf, whyUnsettled, type Mark } from '../../domain/following/sightings.js';
import { Refusal } from '../../domain/support/errors.js';
import { READ_WEIGHTS_SECONDS } from '../support/attempt.js';
import type { Checkpoint, Look } from './look.js';

const MISSED_KEPT = 10;

/** Lists a folder or a prefix, and reads only the checkpoints that have changed and then settled. */
export async function lookInFolder(run: FolderRef, look: Look): Promise<void> {
  const { follow, options, interval, waiting } = look;
  const { seen } = follow;
  const top = await entriesOf(run, options);
  const folders = await modelFoldersIn(run, top, options);
  const others = await otherFoldersIn(run, top, options);
  if (others.length > 0) waiting.push(`Slipway passes over ${unknownNames(others)}. Follow each by its own path`);
  else if (folders.length === 0) waiting.push(`${labelOf(run)} does not exist yet, or has no checkpoint yet`);

  const now = Date.now();
  const earlier = seen.folders;
  const sightings = folders.map(({ ref, entries }) => {
    const place = labelOf(ref);
    return [place, sight(earlier[place], marksOf(entries), now)] as const;
  });
  seen.folders = Object.fromEntries(sightings);
  const deleted = Object.entries(earlier).flatMap(([place, { isSubmitted, weights, earlierWeights }]) =>
    isSubmitted || earlierWeights.length > 0 || weights.length === 0 ? [] : [place],
  );
  seen.missed = [...seen.missed, ...deleted].filter((place) => !seen.folders[place]).slice(-MISSED_KEPT);

  for (const folder of folders) {
    const place = labelOf(folder.ref);
    const sighting = seen.folders[place]!;
    if (sighting.isSubmitted) continue;
    const submitted = folder.isFinal ? folders.filter(({ ref }) => seen.folders[labelOf(ref)]!.isSubmitted) : [];
    const found = whyUnsettled(sighting, now, interval) ?? (await checkpointIn(folder, submitted, look));
    if (typeof found === 'string') {
      waiting.push(`${place} ${found}`);
      continue;
    }
    if (found) await look.submit(found);
    sighting.isSubmitted = true;
  }
}

/** The checkpoint, or why it must wait. Null if it has the weights of one of `others`, as a final model often does. */
async function checkpointIn(
  folder: ModelFolder,
  others: ModelFolder[],
  look: Look,
): Promise<Checkpoint | string | null> {
  const { ref, entries } = folder;
  const { labels, unfinished } = await savedModelOf(folder, look.options);
  if (unfinished) return `is not whole: ${unfinished}`;
  try {
    if (await look.attempt.allow(READ_WEIGHTS_SECONDS, twinOf(folder, others, look.options))) return null;
    const content = await contentOf(folder, look);
    // Hashing the ones before it may have taken minutes.
    const isSame = stampOf(marksOf(await entriesOf(ref, look.options))) === stampOf(marksOf(entries));
    if (!isSame) return 'has changed again';
    return { model_repo: labelOf(ref), labels: labelsOrFinal(labels), identity: [labelOf(ref), content] };
  } catch (error) {
    if (error instanceof Refusal) return `cannot be read: ${error.message}`;
    throw error;
  }
}

/** Unlike the files' times, it stays the same when they are copied over again. `inspect` finds the hashes cached. */
async function contentOf({ ref, entries }: ModelFolder, { options, attempt }: Look): Promise<string> {
  const source = await openSource(ref, options);
  try {
    const files: string[] = [];
    for (const [file] of marksOf(entries)) if (await hasFile(source, file)) files.push(file);
    return (await attempt.allow(READ_WEIGHTS_SECONDS, source.pin(files.sort()))).revision;
  } finally {
    await source.close();
  }
}

function marksOf(entries: Entry[]): Mark[] {
  const files = entries.filter(({ name, changedAt }) => changedAt !== undefined && isModelFile(name));
  return files.map(({ name, changedAt, etag = '' }) => [name, `${changedAt} ${etag}`]);
}
