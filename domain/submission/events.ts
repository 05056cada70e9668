import { z } from 'zod';
import { SIGNALS } from './signals.js';
import { STAGE_OUTCOMES, STAGES, STATUSES } from './status.js';

const common = z.object({
  cursor: z.int().describe('Pass the last one as `after` to read on'),
  submission_id: z.string(),
  time: z.iso.datetime(),
  source: z.string().describe('The stage, job or part of Slipway that wrote it'),
  message: z.string(),
});

export const submissionEvent = z.discriminatedUnion('type', [
  common.extend({
    type: z.literal('status'),
    status: z.enum(STATUSES),
    reason: z.string(),
    actor: z.string(),
    request_id: z.string().optional().describe('Of the signal that caused the change'),
  }),
  common.extend({
    type: z.literal('stage'),
    stage: z.enum(STAGES),
    outcome: z.enum(STAGE_OUTCOMES).nullable().describe('null when the stage begins'),
    seconds: z.number().optional().describe('How long it took, once it has ended'),
  }),
  common.extend({
    type: z.literal('progress'),
    stage: z.enum(STAGES),
    done: z.number(),
    total: z.number(),
    unit: z.string().describe('Such as bytes, requests or replies'),
  }),
  common.extend({ type: z.literal('log'), level: z.enum(['info', 'warn']) }),
  common.extend({
    type: z.literal('signal'),
    signal: z.enum(SIGNALS),
    outcome: z.enum(['applied', 'unchanged', 'dropped']).describe('applied, for a signal that changes no status'),
    actor: z.string(),
    request_id: z.string().optional(),
  }),
]);
export type SubmissionEvent = z.output<typeof submissionEvent>;

type Without<Union, Key extends PropertyKey> = Union extends unknown ? Omit<Union, Key> : never;

/** An event to append. A submission takes each `key` once, so a retry may append it again. */
export type NewEvent = Without<SubmissionEvent, 'cursor' | 'submission_id' | 'time'> & {
  key: string;
  /** A line that Slipway reads back, and that a full log therefore takes all the same. */
  vital?: boolean;
};
