import type { z } from 'zod';
import { Refusal } from '../support/errors.js';
import { isJsonObject, parseJson } from '../parsing/json.js';
import { nestsTooDeep, TOO_DEEP } from '../parsing/limits.js';

/** A refusal that names a checkpoint's file. Whoever knows which checkpoint it is puts that in front. */
export class Defect extends Refusal {}

/** A chat model's architecture, rope type or tokenizer for which there is no table. llama.cpp's converter may have one. */
export class UnknownToSlipway extends Defect {}

/** Leaves whatever `read` refuses to llama.cpp's converter. */
export function orUnknown<T>(read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw error instanceof Defect ? new UnknownToSlipway(error.message) : error;
  }
}

/** A value from a stranger's file, made safe and short enough for a message. */
export function quoted(value: unknown): string {
  const text = (JSON.stringify(value) ?? 'nothing').replace(/\p{C}/gu, '?');
  return text.length > 160 ? `${text.slice(0, 160)}…` : text;
}

export type JsonObject = Record<string, unknown>;

/** Parsed JSON can take many times the room of its text. */
const MAX_SETTINGS_BYTES = 8 * 2 ** 20;
const SETTINGS_FILE = /(config|_map)\.json$/;

export function parseJsonObject(file: string, bytes: Uint8Array): JsonObject {
  refuseLfsPointer(file, bytes);
  if (bytes.length > MAX_SETTINGS_BYTES && SETTINGS_FILE.test(file)) {
    throw new Defect(`${file} is larger than 8 MiB, so it cannot be what its name says. Save the checkpoint again.`);
  }
  const text = new TextDecoder().decode(bytes);
  if (nestsTooDeep(text)) throw tooDeep(file);
  const json = parseJson(text);
  if (json === undefined) throw notJson(file);
  if (!isJsonObject(json)) throw new Defect(`${file} is not a JSON object. Save or download the checkpoint again.`);
  return json;
}

export function tooDeep(file: string): Defect {
  return new Defect(`${file} cannot be what its name says: ${TOO_DEEP} Save the checkpoint again.`);
}

export function notJson(file: string): Defect {
  return new Defect(`${file} is not valid JSON. Save or download the checkpoint again.`);
}

export function refuseLfsPointer(file: string, start: Uint8Array): void {
  if (new TextDecoder().decode(start.subarray(0, 24)).startsWith('version https://git-lfs')) {
    throw new Defect(`${file} is a Git LFS pointer and not the file itself. Run \`git lfs pull\` in its repository.`);
  }
}

/** Reads `json` by a schema that lists only the values which the converter understands. */
export function understood<T>(file: string, schema: z.ZodType<T>, json: unknown): T {
  const result = schema.safeParse(json);
  if (result.success) return result.data;
  const faults = result.error.issues.slice(0, 5).map((issue) => {
    const value = issue.path.reduce<unknown>((at, key) => (at as JsonObject | null)?.[key as string], json);
    const key = quoted(issue.path.join('.')).slice(1, -1) || 'it';
    if (issue.code === 'unrecognized_keys') return `${key} has the unknown setting ${quoted(issue.keys[0])}`;
    if (value === undefined) return `${key} is missing`;
    const known = issue.code === 'invalid_value' ? ` (supported: ${issue.values.map(quoted).join(', ')})` : '';
    return `${key} is ${quoted(value)}${known}`;
  });
  throw new Defect(`${file} has what Slipway cannot convert faithfully: ${faults.join('; ')}. ${CONVERT_ELSEWHERE}`);
}

export const CONVERT_ELSEWHERE = 'If llama.cpp runs this model, convert it with that and submit the .gguf file.';
