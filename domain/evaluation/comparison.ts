import { z } from 'zod';
import { line } from '../parsing/fields.js';
import { submissionBody } from '../submission/request.js';
import { STATUSES } from '../submission/status.js';
import { evaluationRecord, evaluationRequest, interval } from './api.js';

export const MAX_COMPARED = 100;

const model = z.union([line(64), submissionBody], "must be a submission's id, an alias, or a submission to make");

export const comparisonRequest = evaluationRequest.extend({
  models: z.array(model).min(1).max(MAX_COMPARED).describe('With one and no baseline, it only evaluates that'),
  baseline: model.optional(),
});
export type ComparisonRequest = z.output<typeof comparisonRequest>;
export type ComparisonInput = z.input<typeof comparisonRequest>;

export const judgement = z.object({
  verdict: z
    .enum(['baseline', 'better', 'worse', 'undecided'])
    .describe('Against the baseline, or else the other models'),
  difference: z
    .object({ mean: z.number(), interval })
    .nullable()
    .describe('From the baseline, or else from the leader'),
  more_examples: z.int().nullable().describe('If undecided: about how many more would decide it'),
  note: z.string().nullable(),
});
export type Judgement = z.output<typeof judgement>;

const comparisonRow = z.object({
  submission_id: z.string(),
  ...evaluationRecord.pick({ score: true, interval: true, examples: true, failed: true }).shape,
  ...judgement.shape,
  status: z.enum(STATUSES),
  doing: z.string().nullable().describe('While the comparison runs'),
  source: z.string(),
  labels: z.record(z.string(), z.string()),
  quantization: z.string(),
  artifact_bytes: z.number().nullable(),
  latency: z.number().nullable().describe('The median of its latency check, in seconds'),
  throughput_3p7s: z.number().nullable(),
  family_friendly_score: z.number().nullable(),
  family_friendly_interval: z.object({ low: z.number(), high: z.number() }).nullable(),
});
export type ComparisonRow = z.output<typeof comparisonRow>;

export const comparisonSummary = z.object({
  comparison_id: z.string(),
  developer_uid: z.string(),
  created_at: z.iso.datetime(),
  status: z.enum(['running', 'done', 'failed', 'cancelled']),
  on: z.string().describe('NAME@VERSION'),
  total: z.int().describe('The examples in the set'),
  scorer: z.string(),
  is_share: z.boolean(),
  baseline: z.string().nullable(),
  models: z.array(z.string()).describe('With the baseline'),
  recommended: z.string().nullable().describe('null where the evidence names none'),
  recommendation: z.string().nullable().describe('In a sentence, or why it ended without one'),
});
export type ComparisonSummary = z.output<typeof comparisonSummary>;

export const comparison = comparisonSummary.extend({ rows: z.array(comparisonRow).describe('Best first') });
export type Comparison = z.output<typeof comparison>;

export const exampleQuery = z.object({
  model: z.string(),
  only: z.enum(['better', 'worse', 'lowest']).describe("Than the baseline's answers, or else the leader's"),
  limit: z.coerce.number().int().min(1).max(200).default(20),
});
export type ExampleQuery = z.output<typeof exampleQuery>;

const shownAnswer = z.object({
  text: z.string().nullable(),
  score: z.number().nullable(),
  failure: z.string().nullable(),
});
export const examplePage = z.object({
  count: z.int().describe('Of all that there are'),
  other: z.string().nullable().describe('The model whose answers stand beside them'),
  examples: z.array(
    z.object({
      line: z.int(),
      asked: z.string(),
      expected: z.string().nullable(),
      answer: shownAnswer,
      other: shownAnswer.nullable(),
    }),
  ),
});
export type ExamplePage = z.output<typeof examplePage>;
