import { createReadStream, existsSync, readdirSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { documentTooLarge, parseDocuments } from '../../../domain/parsing/document.js';
import { InvalidInput, Refusal } from '../../../domain/support/errors.js';
import { chunksWithin, MAX_DOCUMENT_BYTES } from '../../../domain/parsing/limits.js';
import { MANIFEST_FILE } from '../../../domain/artifact/manifest.js';
import { isFinalFolder, progressIn } from '../../../domain/checkpoint/training-run.js';
import { MAX_BATCH } from '../../../domain/submission/chosen-models.js';
import type { Host } from '../../support/context.js';
import { cannotRead } from '../../support/input.js';
import { absolutePath } from '../../support/model-path.js';

/** One submission, as its file has it. */
export interface Entry {
  /** Names it for the user: its file, and its place there if it is one of a list. */
  origin: string;
  /** What a path in it is relative to. */
  base: string;
  value: unknown;
  isListed: boolean;
}

const SUBMISSION_FILE = /\.(ya?ml|json)$/i;
const inOrder = new Intl.Collator('en', { numeric: true }).compare;

export function batchTooLarge(): Refusal {
  return new Refusal(`A batch may have at most ${MAX_BATCH} submissions. Split it. Nothing was submitted.`);
}

/** Tells the further files of a shell glob after -f from a MODEL, which may stand there too. */
export function namesSubmissions(host: Host, word: string): boolean {
  const path = absolutePath(word, host.cwd);
  if (isFolder(path)) return !isCheckpoint(path) && submissionFilesIn(path, word).length > 0 && !isTrainersFolder(path);
  return SUBMISSION_FILE.test(word) && !word.includes('://');
}

/** Each folder gives way to its submission files, and a file that is named twice counts once. */
export function expandFolders(host: Host, names: string[]): { files: string[]; hasFolder: boolean } {
  const files = new Map<string, string>();
  let hasFolder = false;
  for (const name of names) {
    const path = absolutePath(name, host.cwd);
    if (name === '-' || !isFolder(path)) {
      files.set(path, name);
      continue;
    }
    if (isCheckpoint(path)) throw new Refusal(`${name} is a checkpoint's folder. Give it without -f.`);
    const found = submissionFilesIn(path, name);
    if (found.length === 0) throw new Refusal(`The folder ${name} has no .yaml, .yml or .json file to submit.`);
    for (const file of found) files.set(join(path, file), join(name, file));
    hasFolder = true;
  }
  if (files.size > MAX_BATCH) throw batchTooLarge();
  return { files: [...files.values()], hasFolder };
}

/** A file, or stdin for `-`, holds one submission, a list of them, or several YAML documents. */
export async function readEntries(host: Host, file: string): Promise<Entry[]> {
  const path = file === '-' ? undefined : absolutePath(file, host.cwd);
  const subject = path ? file : 'The submission';
  const chunks = await chunksWithin(path ? createReadStream(path) : host.stdin, MAX_DOCUMENT_BYTES).catch(
    (error: unknown) => Promise.reject(cannotRead(subject, error)),
  );
  if (!chunks) throw documentTooLarge(subject);

  const documents = parseDocuments(Buffer.concat(chunks), subject);
  const isListed = documents.length > 1 || Array.isArray(documents[0]);
  const values = isListed ? documents.flat() : [documents[0] ?? {}];
  if (values.length === 0) throw new InvalidInput(subject, [{ key: '', message: 'its list is empty.' }]);
  return values.map((value, at) => ({
    origin: isListed ? `${path ? file : 'stdin'} #${at + 1}` : subject,
    base: path ? dirname(path) : host.cwd,
    value,
    isListed,
  }));
}

function submissionFilesIn(folder: string, name: string): string[] {
  try {
    // Editors and macOS leave hidden files beside the real ones.
    const named = readdirSync(folder).filter((file) => SUBMISSION_FILE.test(file) && !file.startsWith('.'));
    return named.filter((file) => !isFolder(join(folder, file))).sort(inOrder);
  } catch (error) {
    throw cannotRead(name, error);
  }
}

function isCheckpoint(folder: string): boolean {
  return ['config.json', 'adapter_config.json', MANIFEST_FILE].some((file) => existsSync(join(folder, file)));
}

/** Trainers leave JSON files of their own beside the checkpoints. */
function isTrainersFolder(folder: string): boolean {
  return readdirSync(folder).some((name) =>
    progressIn(name) ? isFolder(join(folder, name)) : isFinalFolder(name) && isCheckpoint(join(folder, name)),
  );
}

export function isFolder(path: string): boolean {
  return existsSync(path) && statSync(path).isDirectory();
}
