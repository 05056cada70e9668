import { z } from 'zod';
import { MEASUREMENT_OUTCOMES } from './kinds.js';

export const measurementProgress = z.object({
  done: z.number(),
  total: z.number().describe('For a profile, an estimate: the sweep chooses each level from those before'),
  unit: z.string().describe('levels or replies'),
  seconds_left: z.number().nullable().describe('Of work, without any wait in the queue. null until it can be told'),
});
export type MeasurementProgress = z.output<typeof measurementProgress>;

/** What the records of a profile and of a scoring have in common. */
export const measurementRecord = z.object({
  number: z.int().describe('1 for the first measurement of this kind, and one more for each that starts afresh'),
  outcome: z.enum(MEASUREMENT_OUTCOMES).nullable().describe('null while it waits or runs'),
  reason: z.string().nullable().describe('What it found, or why it ended without a figure'),
  started_at: z.iso.datetime(),
  ended_at: z.iso.datetime().nullable(),
  progress: measurementProgress.nullable().describe('null once it has ended'),
});
export type MeasurementRecord = z.output<typeof measurementRecord>;
