import { entriesOf, openSource } from '../../adapters/source/open.js';
import { readSmallFile } from '../../adapters/source/reading.js';
import type { Entry, Source, SourceOptions } from '../../adapters/source/source.js';
import { CONFIG_FILE, TOKENIZER_CONFIG_FILE, TOKENIZER_FILE } from '../../domain/artifact/manifest.js';
import { ADAPTER_CONFIG_FILE } from '../../domain/checkpoint/adapter/files.js';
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
import { allInOrder, GENERATION_FILE } from './read.js';
import { NO_WEIGHTS, PICKLED_WEIGHTS, whyUnfinished } from './unfinished.js';

export interface SavedModel {
  ref: FolderRef;
  /** Its `step` or `epoch`, where that is known. */
  labels: Record<string, string>;
  isFinal: boolean;
  /** Why it is not whole yet, as in `it has no config.json`. */
  unfinished: string | null;
}

/** A folder that holds a model, or is going to. */
export interface ModelFolder {
  ref: FolderRef;
  entries: Entry[];
  isFinal: boolean;
  /** What the rest of its run shows it to lack, as in `it has no chat_template.jinja`. */
  lack?: string;
}

const FOLDERS_AT_ONCE = 8;
const MAX_SUBFOLDERS_SEARCHED = 64;
const WEIGHTS = /^(adapter_)?model([-.].*)?\.safetensors(\.index\.json)?$|\.gguf$/i;
/** A model converts without these, but to something else. */
const ALIKE_IN_A_RUN = [TOKENIZER_FILE, TOKENIZER_CONFIG_FILE, TEMPLATE_FILE, GENERATION_FILE];
/** Trainer writes these after the model and its tokenizer, and their names sort after those too. */
const LAST_FILES = ['training_args.bin', TRAINER_STATE_FILE];
const BY_TRAINER = /^(optimizer\.pt|scheduler\.pt|rng_state(_\d+)?\.pth)$/;
/** After this, a checkpoint with neither is taken to be a copy that left them out. */
const LAST_FILE_MINUTES = 10;

/**
 * The models in a trainer's output folder or prefix, from listings alone, in order of step and with the final one last.
 * There are none in a folder that does not exist yet.
 */
export async function modelFoldersIn(run: FolderRef, entries: Entry[], options: SourceOptions): Promise<ModelFolder[]> {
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
  const earlier = new Set<string>();
  for (const checkpoint of checkpoints) {
    checkpoint.lack = lackOf(checkpoint.entries, earlier);
    for (const { name } of checkpoint.entries) earlier.add(name);
  }

  // Axolotl saves the configs and the tokenizer at the top before it trains, so only weights make a final model.
  if (hasWeights(entries)) return [...checkpoints, { ref: run, entries, isFinal: true }];
  const finals = await inTurns(names.filter(isFinalFolder), async (name) => {
    const ref = subfolderOf(run, name);
    return { ref, entries: await entriesOf(ref, options), isFinal: true };
  });
  return [...checkpoints, ...finals.filter((folder) => hasWeights(folder.entries))];
}

function lackOf(entries: Entry[], earlier: Set<string>): string | undefined {
  const files = entries.map(({ name }) => name);
  const missing = ALIKE_IN_A_RUN.find((file) => earlier.has(file) && !files.includes(file));
  if (missing) return `it has no ${missing}, which an earlier checkpoint has`;

  if (LAST_FILES.some((file) => files.includes(file))) return undefined;
  const isTrainers = earlier.has(TRAINER_STATE_FILE) || files.some((file) => BY_TRAINER.test(file));
  const isRecent = entries.some(({ changedAt = 0 }) => Date.now() - changedAt < LAST_FILE_MINUTES * 60_000);
  if (!isTrainers || !isRecent) return undefined;
  return `it has no ${TRAINER_STATE_FILE}, and has changed in the last ${LAST_FILE_MINUTES} minutes`;
}

/** Those of a folder's subfolders that hold a model or a run, under a name that `modelFoldersIn` passes over. */
export async function otherFoldersIn(run: FolderRef, entries: Entry[], options: SourceOptions): Promise<FolderRef[]> {
  const isKnown = (name: string): boolean => Boolean(progressIn(name)) || isFinalFolder(name);
  const holdsModel = async (ref: FolderRef): Promise<boolean> => {
    const own = await entriesOf(ref, options);
    // One checkpoint is enough to tell a run by, and each listing of a bucket has its price.
    const inner = foldersAmong(own).find(isKnown);
    return hasConfig(own) || (!!inner && hasConfig((await checkpointAt(subfolderOf(ref, inner), options)).entries));
  };
  const names = foldersAmong(entries).filter((name) => !name.startsWith('.') && !isKnown(name));
  const found = await inTurns(names.slice(0, MAX_SUBFOLDERS_SEARCHED), async (name) => {
    const ref = subfolderOf(run, name);
    return holdsModel(ref).then((holds) => (holds ? [ref] : []), noneIfRefused);
  });
  return found.flat();
}

export async function savedModelOf(folder: ModelFolder, options: SourceOptions): Promise<SavedModel> {
  const { ref, entries, isFinal, lack = null } = folder;
  const labels = await labelsOf(folder, options);
  const fault = hasWeights(entries) ? await readFrom(ref, options, whyUnfinished) : NO_WEIGHTS;
  const unfinished =
    fault instanceof Refusal ? fault.message.split('. ')[0]!.replace(`${labelOf(ref)}/`, '') : (fault ?? lack);
  return { ref, labels, isFinal, unfinished };
}

/** A model's step or epoch, from its folder's name or else from the state that the trainer saved with it. */
export async function labelsOf(
  { ref, entries }: Pick<ModelFolder, 'ref' | 'entries'>,
  options: SourceOptions,
): Promise<Record<string, string>> {
  const named = progressLabelOf(pathOf(ref));
  if (Object.keys(named).length > 0 || !entries.some(({ name }) => name === TRAINER_STATE_FILE)) return named;
  const text = String(await readFrom(ref, options, (source) => readSmallFile(source, TRAINER_STATE_FILE)));
  // Python writes these, as for the gradient of a step that overflowed, and JSON has no such numbers.
  const state = parseJson(text.replace(/\bNaN\b|-?\bInfinity\b/g, 'null'));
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

function hasConfig(entries: Entry[]): boolean {
  return entries.some(({ name }) => name === CONFIG_FILE || name === ADAPTER_CONFIG_FILE);
}

function foldersAmong(entries: Entry[]): string[] {
  return entries.flatMap(({ name, changedAt }) => (changedAt === undefined ? [name] : [])).sort();
}

async function checkpointAt(ref: FolderRef, options: SourceOptions): Promise<ModelFolder> {
  const top = { ref, entries: await entriesOf(ref, options), isFinal: false };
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

export function noneIfRefused(error: unknown): [] {
  if (error instanceof Refusal) return [];
  throw error;
}

export async function inTurns<T, R>(items: T[], work: (item: T) => Promise<R>): Promise<R[]> {
  const results: R[] = [];
  for (let at = 0; at < items.length; at += FOLDERS_AT_ONCE) {
    results.push(...(await allInOrder(items.slice(at, at + FOLDERS_AT_ONCE).map(work))));
  }
  return results;
}
