import { z } from 'zod';
import { isJsonObject } from '../parsing/json.js';
import { line, scalar } from '../parsing/fields.js';
import { generationParams } from '../inference/generation.js';
import { submissionBody, type SubmissionBody, type SubmissionRequest } from './request.js';
import { validate } from '../parsing/validate.js';

type Removable<Shape extends z.ZodRawShape> = { [Key in keyof Shape]: z.ZodOptional<z.ZodNullable<Shape[Key]>> };

function removable<Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Removable<Shape>, z.core.$strict> {
  const fields = Object.entries(shape).map(([key, field]) => [key, z.nullish(field)]);
  return z.strictObject(Object.fromEntries(fields) as Removable<Shape>);
}

/** Some of its keys may be given, so it can be checked only once it is merged. */
const nameOrPart = z.union([z.string(), z.record(z.string(), z.unknown())], 'must be a name or a mapping');

/** What a resubmission changes, as a JSON Merge Patch (RFC 7396) of the request. */
export const submissionChanges = removable({
  ...submissionBody.shape,
  generation_params: removable(generationParams.shape),
  labels: z.record(line(63), scalar(256).nullable()),
  formatter: nameOrPart,
  reward_score: nameOrPart,
}).extend({ model_repo: submissionBody.shape.model_repo.optional() });
export type SubmissionChanges = z.input<typeof submissionChanges>;

/** Throws `InvalidInput` unless the result is a valid request. */
export function withChanges(request: SubmissionRequest, changes: z.output<typeof submissionChanges>): SubmissionBody {
  const { reward_score: old, ...rest } = request;
  // Its forms exclude each other, so only weights are merged, with weights.
  const isOtherForm =
    isJsonObject(changes.reward_score) && !('weights' in changes.reward_score && isJsonObject(old) && 'weights' in old);
  return validate(submissionBody, merged(isOtherForm ? rest : request, changes), 'The request');
}

function merged(old: unknown, change: unknown): unknown {
  if (!isJsonObject(change)) return change;
  const result = new Map(Object.entries(isJsonObject(old) ? old : {}));
  for (const [key, value] of Object.entries(change)) {
    if (value === null) result.delete(key);
    else result.set(key, merged(result.get(key), value));
  }
  return Object.fromEntries(result);
}

export interface Difference {
  /** A dotted path. */
  key: string;
  from: unknown;
  to: unknown;
}

export function differencesOf(from: unknown, to: unknown, key = ''): Difference[] {
  const before = from ?? {};
  const after = to ?? {};
  if (!isJsonObject(before) || !isJsonObject(after)) {
    return JSON.stringify(from) === JSON.stringify(to) ? [] : [{ key, from, to }];
  }
  const old = new Map(Object.entries(before));
  const fresh = new Map(Object.entries(after));
  return [...new Set([...old.keys(), ...fresh.keys()])].flatMap((inner) =>
    differencesOf(old.get(inner), fresh.get(inner), key ? `${key}.${inner}` : inner),
  );
}
