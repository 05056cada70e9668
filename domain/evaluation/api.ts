import { z } from 'zod';
import { line, numeric } from '../parsing/fields.js';
import { MIB } from '../parsing/limits.js';
import { scorer } from './scorer.js';

export const MAX_EXAMPLES = 200_000;
export const MAX_EXAMPLE_FILE_BYTES = 128 * MIB;
export const EXAMPLE_FILE_TOO_LARGE = 'is over 128 MiB. A few thousand examples tell most models apart.';

export const setName = z
  .string()
  .regex(
    /^[\p{L}\p{N}_][\p{L}\p{N}\p{M}_. ()+-]{0,99}$/u,
    'must be up to 100 letters, digits, spaces, or any of _ . ( ) + -',
  );

export const exampleReading = z.strictObject({
  input: line(200).optional().describe('The column or key of what the model is asked'),
  expected: line(200).optional().describe('That of the answer that it should give'),
  system: z.string().max(10_000).optional().describe('For the rows that have no system message'),
  file: line(255).optional().describe('Its name in messages'),
});

export const exampleSet = z.object({
  name: z.string(),
  version: z.int(),
  developer_uid: z.string(),
  examples: z.int(),
  scorer: z.string().nullable().describe('The one that is used if none is given. null if it has no expected answers'),
  created_at: z.iso.datetime(),
});
export type ExampleSet = z.output<typeof exampleSet>;

/** What to evaluate on, and how. */
export const evaluationRequest = z.strictObject({
  on: line(200).describe('A set of examples: NAME, NAME@VERSION, or for an admin OWNER/NAME'),
  scorer: scorer.optional().describe('Default: the one that suits the expected answers'),
  temperature: numeric(z.number().min(0)).optional().describe('Default: 0'),
  max_tokens: numeric(z.int32().min(1)).optional().describe('A longer reply is cut off, and counts as failed'),
});
export type EvaluationRequest = z.output<typeof evaluationRequest>;

/** In a file, a set's name will do. */
export const evaluationRequests = z.preprocess(
  (given) => [given].flat().map((each: unknown) => (typeof each === 'string' ? { on: each } : each)),
  z.array(evaluationRequest).max(10),
);

export const interval = z.tuple([z.number(), z.number()]);

export const evaluationRecord = z.object({
  score: z.number().nullable().describe('The mean over its examples. null while it runs, or if it stopped short'),
  interval: interval.nullable().describe('At 95%'),
  examples: z.int().describe('How many it has been scored on, with those that failed'),
  failed: z.int().describe('Requests that failed or were cut off. Each has the lowest score'),
  scorer: z.string(),
  is_share: z.boolean().describe('Whether scores lie from 0 to 1'),
  version: z.int().describe('Of the set'),
  total: z.int().describe('The examples in the set'),
  outcome: z
    .enum(['done', 'stopped', 'failed'])
    .nullable()
    .describe('null while it waits or runs. stopped: a comparison needed no more'),
  reason: z.string().nullable().describe('Why it has no score'),
});
export type EvaluationRecord = z.output<typeof evaluationRecord>;

export const quantizationTrial = z.object({
  quantization: z.string(),
  submission_id: z.string().nullable().describe('The trial, whose record has its figures'),
  artifact_bytes: z.int().nullable(),
  kept: z.boolean(),
  reason: z.string(),
});
export type QuantizationTrial = z.output<typeof quantizationTrial>;

const margin = numeric(z.number().min(0)).default(0.05).describe("How much lower than the incumbent's a score may be");
export const requirementRequest = evaluationRequest.extend({ margin });
export type AliasRequirement = z.output<typeof requirementRequest>;
