import { entriesOf } from '../../adapters/source/open.js';
import type { SourceOptions } from '../../adapters/source/source.js';
import { labelOf, pathOf, type FolderRef, type SourceRef } from '../../domain/checkpoint/source.js';
import { placeInRun } from '../../domain/checkpoint/training-run.js';
import { MAX_BATCH, type ChosenModels } from '../../domain/submission/chosen-models.js';
import { Refusal } from '../../domain/support/errors.js';
import { haveSameWeights } from './same-weights.js';
import {
  hasWeights,
  inTurns,
  labelsOf,
  modelFoldersIn,
  noneIfRefused,
  otherFoldersIn,
  refuseHub,
  savedModelOf,
  type ModelFolder,
  type SavedModel,
} from './trainer-folder.js';

export interface FinalModel {
  ref: SourceRef;
  labels: Record<string, string>;
  /** Which folder was taken and why, if it is not the one that was given. */
  note?: string;
}

const MAX_CHOICES_SHOWN = 8;
const WAIT = 'Wait if it is still being written. Otherwise save the model and its tokenizer with save_pretrained.';

/** The one model that a trainer's output folder stands for. Any other source stands for itself. */
export async function finalModelIn(ref: SourceRef, options: SourceOptions): Promise<FinalModel> {
  if (ref.type === 'hub' || ref.type === 'upload') return { ref, labels: {} };
  // Whoever opens the source says why it cannot be read.
  const entries = await entriesOf(ref, options).catch(noneIfRefused);
  if (entries.length === 0) return { ref, labels: {} };
  if (hasWeights(entries)) return { ref, labels: await labelsOf({ ref, entries }, options) };

  const folders = await modelFoldersIn(ref, entries, options);
  if (folders.length === 0) refuseIfRunsBelow(ref, await otherFoldersIn(ref, entries, options));
  if (folders.every((folder) => folder.ref === ref)) return { ref, labels: {} };
  const finals = folders.filter(({ isFinal }) => isFinal);
  if (finals.length > 1) {
    throw new Refusal(
      `${labelOf(ref)} holds several final models. Give one of them: ${choices(finals.map((folder) => folder.ref))}.`,
    );
  }

  // A final model that is half written is no reason to take an older one.
  const skipped: SavedModel[] = [];
  for (const folder of finals.length > 0 ? finals : folders.reverse()) {
    const model = await savedModelOf(folder, options);
    if (!model.unfinished) return { ref: model.ref, labels: model.labels, note: whyTaken(ref, model, skipped[0]) };
    skipped.push(model);
  }
  throw noneWhole(ref, skipped[0]!);
}

/** Each whole model in a trainer's output folder, once. */
export async function everyModelIn(ref: SourceRef, options: SourceOptions): Promise<ChosenModels> {
  refuseHub(ref);
  const entries = await entriesOf(ref, options);
  const folders = await modelFoldersIn(ref, entries, options);
  const others = await otherFoldersIn(ref, entries, options);
  if (folders.length === 0) {
    refuseIfRunsBelow(ref, others);
    throw new Refusal(`There is no checkpoint in ${labelOf(ref)}. Give the folder that holds checkpoint-N folders.`);
  }
  if (folders.length > MAX_BATCH) {
    throw new Refusal(`${labelOf(ref)} has ${folders.length} checkpoints, and a batch may have at most ${MAX_BATCH}.`);
  }

  const saved = await inTurns(folders, (folder) => savedModelOf(folder, options));
  const taken: ModelFolder[] = [];
  const chosen: ChosenModels = { models: [], notes: others.length > 0 ? [`Skipping ${unknownNames(others)}.`] : [] };
  for (const [at, folder] of folders.entries()) {
    const { unfinished, labels } = saved[at]!;
    const name = nameIn(ref, folder);
    const twin = folder.isFinal && !unfinished && (await twinOf(folder, taken, options));
    if (unfinished) chosen.notes.push(`Skipping ${name}, which is not whole: ${unfinished}.`);
    else if (twin) chosen.notes.push(`Skipping ${name}, which has the same weights as ${nameIn(ref, twin)}.`);
    else {
      taken.push(folder);
      chosen.models.push({ model_repo: labelOf(folder.ref), labels: labelsOrFinal(labels) });
    }
  }
  if (taken.length === 0) throw noneWhole(ref, saved.at(-1)!);
  return chosen;
}

/** For what `otherFoldersIn` finds. */
export function unknownNames(others: FolderRef[]): string {
  const whose = others.length > 1 ? 'whose names are' : 'whose name is';
  return `${choices(others)}, ${whose} not like checkpoint-20 or final`;
}

/** Among a run's checkpoints, only the final model may have no known step. */
export function labelsOrFinal(labels: Record<string, string>): Record<string, string> {
  return Object.keys(labels).length === 0 ? { step: 'final' } : labels;
}

/** With `load_best_model_at_end`, the final model may be any of the checkpoints. */
export async function twinOf(
  final: ModelFolder,
  others: ModelFolder[],
  options: SourceOptions,
): Promise<ModelFolder | void> {
  for (const other of [...others].reverse()) if (await haveSameWeights(final, other, options)) return other;
}

function whyTaken(run: FolderRef, model: SavedModel, newer: SavedModel | undefined): string {
  if (model.isFinal) return `Taking the final model in ${labelOf(model.ref)}.`;
  if (placeInRun(pathOf(run)).progress) return `Taking the model in ${labelOf(model.ref)}.`;
  const taking = `${labelOf(run)} has no final model, so Slipway takes its last whole checkpoint, ${nameIn(run, model)}.`;
  return newer ? `${taking} ${nameIn(run, newer)} is not whole: ${newer.unfinished}.` : taking;
}

function noneWhole(run: FolderRef, last: SavedModel): Refusal {
  const others = last.isFinal ? '' : `${labelOf(run)} has no whole model. `;
  return new Refusal(`${others}${labelOf(last.ref)} is not whole: ${last.unfinished}. ${WAIT}`);
}

/** For a folder of runs, such as ms-swift's, and for a model in a subfolder with a name of the user's own. */
function refuseIfRunsBelow(parent: FolderRef, others: FolderRef[]): void {
  if (others.length === 0) return;
  throw new Refusal(`${labelOf(parent)} holds no model of its own. Give one of its subfolders: ${choices(others)}.`);
}

function choices(folders: FolderRef[]): string {
  const shown = folders.slice(0, MAX_CHOICES_SHOWN).map(labelOf);
  return shown.join(', ') + (folders.length > shown.length ? ' and others' : '');
}

function nameIn(run: FolderRef, { ref }: { ref: FolderRef }): string {
  return labelOf(ref).slice(labelOf(run).length + 1) || 'the final model';
}
