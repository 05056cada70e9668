import { z } from 'zod';
import { aliasName } from '../inference/alias.js';
import { line } from '../parsing/fields.js';
import { rolloutPace } from './settings.js';
import { ROLLOUT_STATUSES } from './status.js';

const timestamp = z.iso.datetime();

export const rolloutRequest = z.strictObject({
  alias: aliasName,
  submission_id: line(64).describe('The candidate'),
  incumbent: line(64).optional().describe('It is refused unless the alias leads to this model'),
  reason: line(500).optional(),
  steps: rolloutPace.steps.optional().describe('Percentages. Default: the setting rollout.steps'),
  min_hold: rolloutPace.min_hold.optional(),
  max_hold: rolloutPace.max_hold.optional(),
});
export type RolloutInput = z.input<typeof rolloutRequest>;
export type RolloutRequest = z.output<typeof rolloutRequest>;

export const steerRequest = z.strictObject({
  reason: line(500).optional(),
  seen: z
    .strictObject({ step: z.int(), status: z.enum(ROLLOUT_STATUSES) })
    .optional()
    .describe('It is refused unless the rollout still stands so'),
});
export type SteerRequest = z.output<typeof steerRequest>;

const side = z.object({
  value: z.number().nullable().describe('The share that failed, the typical seconds, or the mean feedback'),
  count: z.int().describe('Of requests, or of pieces of feedback'),
});

export const finding = z.object({
  metric: z.enum(['errors', 'latency', 'feedback']),
  verdict: z.enum(['within', 'worse', 'undecided', 'not_measured']),
  candidate: side,
  incumbent: side,
  interval: z
    .object({ low: z.number(), high: z.number() })
    .nullable()
    .describe("Of the candidate's value less the incumbent's, or for latency over it. 95%, however often it is read"),
  margin: z.number().describe('The step passes once the interval is on the good side of this'),
  note: z.string().describe('The same in a sentence'),
});
export type Finding = z.output<typeof finding>;

export const rolloutStep = z.object({
  weight: z.number(),
  started_at: timestamp.nullable(),
  ended_at: timestamp.nullable(),
  outcome: z.enum(['passed', 'stopped']).nullable(),
  evidence: z.array(finding).describe('As it stands, or as it was when the step ended'),
});
export type RolloutStep = z.output<typeof rolloutStep>;

export const rollout = z.object({
  rollout_id: z.string(),
  alias: z.string(),
  incumbent: z.string(),
  candidate: z.string(),
  status: z.enum(ROLLOUT_STATUSES),
  reason: z.string().describe('What it waits for, or why it ended'),
  step: z.int().describe("0 for the alias's gates, and then counted from 1"),
  weight: z.number().describe("The candidate's percentage of the traffic now, or once it had ended"),
  steps: z.array(rolloutStep),
  actor: z.string(),
  created_at: timestamp,
  ended_at: timestamp.nullable(),
  temporal_url: z.string().nullable(),
});
export type Rollout = z.output<typeof rollout>;
