import { entriesOf, openSource } from '../../adapters/source/open.js';
import { readSmallFile } from '../../adapters/source/reading.js';
import type { Entry, Source, SourceOptions } from '../../adapters/source/source.js';
import { TOKENIZER_CONFIG_FILE, TOKENIZER_FILE } from '../../domain/artifact/manifest.js';
import { labelOf, pathOf, subfolderOf, type FolderRef, type SourceRef } from '../../domain/checkpoint/source.js';
import { TEMPLATE_FILE } from '../../domain/checkpoint/tokenizer/settings.js';
import {
  INNER_FOLDERS,
  isFinalFolder,
  placeInRun,
  progressIn,
  progressLabelOf,
  TRAINER_STATE_FILE,
} from '../../domain/checkpoint/training-run.js';
import { isJsonObject, parseJson } from '../../domain/parsing/json.js';
import { Refusal } from '../../domain/support/errors.js';
import { allInOrder } from './read.js';
import { NO_WEIGHTS, PICKLED_WEIGHTS, whyUnfinished } from './unfinished.js';

export { whyUnfinished };

export interface SavedModel {
  ref: FolderRef;
  step: number | null;
  /** Its `step` or `epoch`, where that is known. */
  labels: Record<string, string>;
  isFinal: boolean;
  /** Why it is not whole yet, as in `it has no config.json`. */
  unfinished: string | null;
  /**
   * When a file that a conversion reads was last written, in milliseconds since 1970. Nothing shows that an optional
   * file of a run's first checkpoint is still on its way, so whoever polls should wait until this is a while ago.
   */
  changedAt: number;
}

/** A folder that holds a model, or is going to. */
export interface ModelFolder {
  ref: FolderRef;
  entries: Entry[];
  isFinal: boolean;
  /** The files that the run's earlier checkpoints have and it lacks. */
  lacks: string[];
}

const FOLDERS_AT_ONCE = 8;
const WEIGHTS = /^(adapter_)?model([-.].*)?\.safetensors(\.index\.json)?$|\.gguf$/i;
const READ_FILE = /\.(safetensors|gguf|jinja|model)$|(config|index|tokenizer|_map|_tokens|vocab|template)\.json$/i;
/** A model converts without these, but to something else. `trainer_state.json` is the last file that Trainer writes. */
const ALIKE_IN_A_RUN = [
  TOKENIZER_FILE,
  TOKENIZER_CONFIG_FILE,
  TEMPLATE_FILE,
  'generation_config.json',
  TRAINER_STATE_FILE,
];
const BY_TRAINER = /^(training_args\.bin|scheduler\.pt|rng_state(_\d+)?\.pth)$/;

/**
 * The models in a trainer's output folder or prefix, in order of step and with the final one last. There are none in a
 * folder that does not exist yet. Those that `isKnown` picks are left out, and their files are not read.
 */
export async function savedModelsIn(
  ref: SourceRef,
  options: SourceOptions,
  isKnown: (ref: FolderRef) => boolean = () => false,
): Promise<SavedModel[]> {
  refuseHub(ref);
  const folders = (await modelFoldersIn(ref, options)).filter((folder) => !isKnown(folder.ref));
  return inTurns(folders, (folder) => savedModelOf(folder, options));
}

/** As `savedModelsIn`, from listings alone. */
export async function modelFoldersIn(run: FolderRef, options: SourceOptions): Promise<ModelFolder[]> {
  const entries = await entriesOf(run, options);
  const names = foldersAmong(entries);
  const numbered = names
    .filter((name) => progressIn(name))
    .sort((a, b) => progressIn(a)!.count - progressIn(b)!.count || a.length - b.length)
    .filter((name, at, all) => at === 0 || name !== `${all[at - 1]}-merged`);
  // DeepSpeed keeps its own state in a checkpoint's `global_step20`.
  if (placeInRun(pathOf(run)).progress && (numbered.length === 0 || hasWeights(entries))) {
    return entries.length > 0 ? [await checkpointAt(run, options)] : [];
  }

  const checkpoints = await inTurns(numbered, (name) => checkpointAt(subfolderOf(run, name), options));
  const usual = new Set<string>();
  for (const checkpoint of checkpoints) {
    const files = checkpoint.entries.map(({ name }) => name);
    if (files.some((file) => BY_TRAINER.test(file))) usual.add(TRAINER_STATE_FILE);
    checkpoint.lacks = [...usual].filter((file) => !files.includes(file));
    for (const file of ALIKE_IN_A_RUN) if (files.includes(file)) usual.add(file);
  }

  // Axolotl saves the configs and the tokenizer at the top before it trains, so only weights make a final model.
  if (hasWeights(entries)) return [...checkpoints, { ref: run, entries, isFinal: true, lacks: [] }];
  const finals = await inTurns(names.filter(isFinalFolder), async (name) => {
    const ref = subfolderOf(run, name);
    return { ref, entries: await entriesOf(ref, options), isFinal: true, lacks: [] };
  });
  return [...checkpoints, ...finals.filter((folder) => hasWeights(folder.entries))];
}

export async function savedModelOf(folder: ModelFolder, options: SourceOptions): Promise<SavedModel> {
  const { ref, entries, isFinal, lacks } = folder;
  const changedAt = Math.max(0, ...entries.map((entry) => (READ_FILE.test(entry.name) && entry.changedAt) || 0));
  const labels = await labelsOf(folder, options);
  const fault = hasWeights(entries) ? await readFrom(ref, options, whyUnfinished) : NO_WEIGHTS;
  const unfinished =
    fault instanceof Refusal
      ? fault.message.split('. ')[0]!.replace(`${labelOf(ref)}/`, '')
      : (fault ?? (lacks[0] ? `it has no ${lacks[0]}` : null));
  return { ref, step: labels.step ? Number(labels.step) : null, labels, isFinal, unfinished, changedAt };
}

/** A model's step or epoch, from its folder's name or else from the state that the trainer saved with it. */
export async function labelsOf(
  { ref, entries }: Pick<ModelFolder, 'ref' | 'entries'>,
  options: SourceOptions,
): Promise<Record<string, string>> {
  const named = progressLabelOf(pathOf(ref));
  if (Object.keys(named).length > 0 || !entries.some(({ name }) => name === TRAINER_STATE_FILE)) return named;
  const state = parseJson(String(await readFrom(ref, options, (source) => readSmallFile(source, TRAINER_STATE_FILE))));
  // With a best checkpoint, the final model may be that one or the last, and only a pickle says which.
  if (!isJsonObject(state) || state.best_model_checkpoint || !Number.isSafeInteger(state.global_step)) return {};
  return { step: String(state.global_step) };
}

export function refuseHub(ref: SourceRef): asserts ref is FolderRef {
  if (ref.type === 'upload') throw new Refusal(`${labelOf(ref)} is one model. Give the trainer's folder itself.`);
  if (ref.type !== 'hub') return;
  throw new Refusal(
    `Slipway reads only the top of a Hub repo, so it cannot take the checkpoints in ${ref.repo}. ` +
      `Download them with \`hf download ${ref.repo} --local-dir FOLDER\`, and give that folder.`,
  );
}

export function hasWeights(entries: Entry[]): boolean {
  return entries.some(({ name }) => WEIGHTS.test(name) || PICKLED_WEIGHTS.test(name));
}

export function foldersAmong(entries: Entry[]): string[] {
  return entries.flatMap(({ name, changedAt }) => (changedAt === undefined ? [name] : [])).sort();
}

async function checkpointAt(ref: FolderRef, options: SourceOptions): Promise<ModelFolder> {
  const top = { ref, entries: await entriesOf(ref, options), isFinal: false, lacks: [] };
  if (hasWeights(top.entries)) return top;
  const names = foldersAmong(top.entries);
  for (const inner of INNER_FOLDERS.filter((path) => names.includes(path.split('/')[0]!))) {
    const entries = await entriesOf(subfolderOf(ref, inner), options);
    if (hasWeights(entries)) return { ...top, ref: subfolderOf(ref, inner), entries };
  }
  return top;
}

/** A refusal is a result here, since the trainer may be writing a file or deleting an old checkpoint at this moment. */
async function readFrom<T>(
  ref: FolderRef,
  options: SourceOptions,
  read: (source: Source) => Promise<T>,
): Promise<T | Refusal> {
  try {
    const source = await openSource(ref, options);
    return await read(source).finally(() => source.close());
  } catch (error) {
    if (error instanceof Refusal) return error;
    throw error;
  }
}

export async function inTurns<T, R>(items: T[], work: (item: T) => Promise<R>): Promise<R[]> {
  const results: R[] = [];
  for (let at = 0; at < items.length; at += FOLDERS_AT_ONCE) {
    results.push(...(await allInOrder(items.slice(at, at + FOLDERS_AT_ONCE).map(work))));
  }
  return results;
}
