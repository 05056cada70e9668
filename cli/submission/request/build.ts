import { existsSync } from 'node:fs';
import { isAbsolute } from 'node:path';
import type { z } from 'zod';
import { isJsonObject } from '../../../domain/parsing/json.js';
import { InvalidInput, Refusal, type Fault } from '../../../domain/support/errors.js';
import { MAX_BATCH } from '../../../domain/submission/chosen-models.js';
import { submissionChanges, type SubmissionChanges } from '../../../domain/submission/resubmission.js';
import { submissionBody, type SubmissionInput } from '../../../domain/submission/request.js';
import { validate } from '../../../domain/parsing/validate.js';
import type { Host } from '../../support/context.js';
import { resolveModel } from '../../support/model-path.js';
import { batchTooLarge, expandFolders, readEntries, type Entry } from './files.js';

export interface RequestFlags {
  model?: string;
  base?: string;
  name?: string;
  quantization?: string;
  hardware?: string;
  label?: Record<string, string>;
  evaluateOnly?: boolean;
  skipProfile?: boolean;
  skipScoring?: boolean;
  sendToken?: boolean;
  /** `model` is to be followed, so the trainer may have yet to make it. */
  mayBeMissing?: boolean;
}

type Mapping = Record<string, unknown>;

export interface Planned {
  origin: string;
  request: SubmissionInput;
}

const MAX_FAULTS_SHOWN = 100;

/** The request that flags describe, or every fault in them at once. It needs no server. */
export function buildRequest(host: Host, flags: RequestFlags): SubmissionInput {
  return build(host, flags, submissionBody);
}

/** The requests that files and flags describe: an array if they are a batch, even of one. Throws unless all are valid. */
export async function buildRequests(
  host: Host,
  names: string[],
  flags: RequestFlags,
): Promise<SubmissionInput | Planned[]> {
  if (names.length === 0) return buildRequest(host, flags);
  const { files, hasFolder } = expandFolders(host, names);
  const isOneFile = !hasFolder && names.length === 1;
  const batch: Planned[] = [];
  const refused: InvalidInput[] = [];
  const setAside = (error: unknown): [] => {
    if (!(error instanceof InvalidInput)) throw error;
    refused.push(error);
    return [];
  };

  for (const file of files) {
    const reading = readEntries(host, file);
    for (const entry of await (isOneFile ? reading : reading.catch(setAside))) {
      if (isOneFile && !entry.isListed) return build(host, flags, submissionBody, entry);
      if (batch.length + refused.length >= MAX_BATCH) throw batchTooLarge();
      try {
        batch.push({ origin: entry.origin, request: build(host, flags, submissionBody, entry) });
      } catch (error) {
        setAside(error);
      }
    }
  }
  if (refused.length > 0) throw batchRefusal(refused);
  return batch;
}

export function batchRefusal(refused: Pick<InvalidInput, 'subject' | 'faults'>[]): InvalidInput {
  const all = refused.flatMap(({ subject, faults }) =>
    faults.map(({ key, message }) => ({ key: key ? `${subject}: ${key}` : subject, message })),
  );
  const more =
    all.length > MAX_FAULTS_SHOWN ? [{ key: '', message: `and ${all.length - MAX_FAULTS_SHOWN} more.` }] : [];
  return new InvalidInput('Nothing was submitted. The batch', [...all.slice(0, MAX_FAULTS_SHOWN), ...more]);
}

export async function buildChanges(
  host: Host,
  { file, base, sendToken }: { file?: string; base?: string; sendToken?: boolean },
): Promise<SubmissionChanges> {
  const [entry] = file === undefined ? [] : await readEntries(host, file);
  if (entry?.isListed) throw new Refusal(`${file} holds a batch, and a resubmission takes one set of changes.`);
  return build(host, { base, sendToken }, submissionChanges, entry);
}

function build<Schema extends z.ZodType>(
  host: Host,
  flags: RequestFlags,
  schema: Schema,
  entry?: Entry,
): z.input<Schema> {
  const { model, name, quantization, hardware, label, evaluateOnly } = flags;
  const subject = entry?.origin ?? 'The submission';
  const request = entry ? mappingOf(entry) : {};
  const faults: Fault[] = [];

  for (const [key, flag] of Object.entries({ model_repo: model, base_model: flags.base })) {
    const typed = flag ?? request[key];
    if (typeof typed !== 'string') continue;
    const folder = flag === undefined && entry ? entry.base : host.cwd;
    const resolved = resolveModel(typed, folder, Boolean(host.env.SLIPWAY_URL));
    request[key] = resolved.model;
    const isAwaited = key === 'model_repo' && flags.mayBeMissing && !existsSync(resolved.model);
    if (resolved.fault && !isAwaited) faults.push({ key, message: resolved.fault });
  }
  const { model_repo } = request;
  const hasNoRepo = typeof model_repo === 'string' && (isAbsolute(model_repo) || /^(s3|upload):/i.test(model_repo));
  if (name !== undefined) request[hasNoRepo ? 'repo_name' : 'model_name'] = name;
  if (quantization !== undefined) request.quantization = quantization;
  if (hardware !== undefined) request.hardware = hardware;
  if (evaluateOnly) request.evaluate_only = true;
  if (flags.skipProfile) request.skip_profile = true;
  if (flags.skipScoring) request.skip_scoring = true;
  if (flags.sendToken) {
    if (!host.env.HF_TOKEN) throw new Refusal('--send-token sends HF_TOKEN, which is not set.');
    request.hf_token = host.env.HF_TOKEN;
  }
  const labels = request.labels ?? {};
  if (label && isJsonObject(labels)) request.labels = { ...labels, ...label };

  try {
    validate(schema, request, subject);
  } catch (error) {
    if (!(error instanceof InvalidInput)) throw error;
    faults.push(...error.faults);
  }
  if (faults.length > 0) throw new InvalidInput(subject, faults);
  // As written, not as parsed: defaults are the server's to fill in, and must not replace a resubmission's values.
  return request as z.input<Schema>;
}

function mappingOf({ origin, value }: Entry): Mapping {
  if (!isJsonObject(value)) {
    throw new InvalidInput(origin, [
      { key: '', message: 'it must hold keys and values, as in model_repo: owner/name' },
    ]);
  }
  // A key with nothing after it, such as a heading whose lines are all commented out, is one left unset.
  const isUnset = ([key, given]: [string, unknown]): boolean => given === null && key in submissionBody.shape;
  return Object.fromEntries(Object.entries(value).filter((entry) => !isUnset(entry)));
}
