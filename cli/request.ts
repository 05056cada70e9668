import { createReadStream } from 'node:fs';
import { dirname, isAbsolute } from 'node:path';
import type { Readable } from 'node:stream';
import type { z } from 'zod';
import { parseDocumentBytes } from '../domain/document.js';
import { codeOf, InvalidInput, messageOf, Refusal, type Fault } from '../domain/errors.js';
import { submissionBody, type SubmissionInput } from '../domain/submission.js';
import { validate } from '../domain/validate.js';
import type { Host } from './context.js';
import { absolutePath, resolveModel } from './model-path.js';

export interface RequestFlags {
  model?: string;
  file?: string;
  name?: string;
  quantization?: string;
  hardware?: string;
  label?: Record<string, string>;
  evaluateOnly?: boolean;
  sendToken?: boolean;
}

type Mapping = Record<string, unknown>;

// More than parseDocumentBytes accepts, so that it is the one to refuse weights given as a file, and quickly.
const READ_LIMIT_BYTES = 2 * 1024 * 1024;

const READ_FAULTS: Record<string, string> = {
  ENOENT: 'it does not exist.',
  EISDIR: 'it is a folder. Give a checkpoint folder without -f.',
  EACCES: 'this user may not read it.',
};

/** The request that a file and flags describe, or every fault in them at once. It needs no server. */
export function buildRequest(host: Host, flags: RequestFlags): Promise<SubmissionInput> {
  return build(host, flags, submissionBody);
}

export function buildChanges(
  host: Host,
  flags: Pick<RequestFlags, 'file' | 'sendToken'>,
): Promise<Partial<SubmissionInput>> {
  return build(host, flags, submissionBody.partial());
}

async function build<Schema extends z.ZodType>(
  host: Host,
  flags: RequestFlags,
  schema: Schema,
): Promise<z.input<Schema>> {
  const { file, model, name, quantization, hardware, label, evaluateOnly } = flags;
  const path = file === undefined || file === '-' ? undefined : absolutePath(file, host.cwd);
  const subject = path && file ? file : 'The submission';
  const request = file === undefined ? {} : await readMapping(path ? createReadStream(path) : host.stdin, subject);
  const faults: Fault[] = [];

  const typed = model ?? request.model_repo;
  let hasNoRepo = false;
  if (typeof typed === 'string') {
    const base = model === undefined && path ? dirname(path) : host.cwd;
    const resolved = resolveModel(typed, base, Boolean(host.env.SLIPWAY_URL));
    request.model_repo = resolved.model;
    hasNoRepo = isAbsolute(resolved.model) || /^s3:/i.test(resolved.model);
    if (resolved.fault) faults.push({ key: 'model_repo', message: resolved.fault });
  }
  if (name !== undefined) request[hasNoRepo ? 'repo_name' : 'model_name'] = name;
  if (quantization !== undefined) request.quantization = quantization;
  if (hardware !== undefined) request.hardware = hardware;
  if (evaluateOnly) request.evaluate_only = true;
  if (flags.sendToken) {
    if (!host.env.HF_TOKEN) throw new Refusal('--send-token sends HF_TOKEN, which is not set.');
    request.hf_token = host.env.HF_TOKEN;
  }
  const labels = request.labels ?? {};
  if (label && isMapping(labels)) request.labels = { ...labels, ...label };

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

async function readMapping(stream: Readable, subject: string): Promise<Mapping> {
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of stream as AsyncIterable<Buffer>) {
      chunks.push(chunk);
      size += chunk.length;
      if (size > READ_LIMIT_BYTES) break;
    }
  } catch (error) {
    throw new Refusal(`Cannot read ${subject}: ${READ_FAULTS[codeOf(error) ?? ''] ?? messageOf(error)}`);
  }
  const document = parseDocumentBytes(Buffer.concat(chunks), subject);
  if (!isMapping(document)) {
    throw new InvalidInput(subject, [
      { key: '', message: 'it must hold keys and values, as in model_repo: owner/name' },
    ]);
  }
  // A key with nothing after it, such as a heading whose lines are all commented out, is one left unset.
  const isUnset = ([key, value]: [string, unknown]): boolean => value === null && key in submissionBody.shape;
  return Object.fromEntries(Object.entries(document).filter((entry) => !isUnset(entry)));
}

function isMapping(value: unknown): value is Mapping {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}
