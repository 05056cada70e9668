import { z } from 'zod';
import { TIME_HELP, timeOf } from '../access/key-limits.js';
import { choice } from '../parsing/fields.js';

export const USAGE_GROUPS = ['key', 'developer', 'alias', 'model', 'day'] as const;
export type UsageGroup = (typeof USAGE_GROUPS)[number];

export const USAGE_COUNTS = ['requests', 'failed', 'input_tokens', 'output_tokens'] as const;
export type UsageCounts = Record<(typeof USAGE_COUNTS)[number], number>;

/** Who asked what. A text is empty for the operator's key, for no alias, and for a request that reached no model. */
export interface UsageKey {
  key_id: string;
  developer_uid: string;
  alias: string;
  submission_id: string;
}

export function dayOf(time: number): string {
  return new Date(time).toISOString().slice(0, 10);
}

const day = z.string().transform((text, context): string => {
  const time = timeOf(text, -1);
  if (!Number.isNaN(time)) return dayOf(Math.max(0, time));
  context.addIssue({ code: 'custom', message: TIME_HELP });
  return z.NEVER;
});

export const usageQuery = z.object({
  by: z
    .preprocess((given) => [given].flat().join().split(','), z.array(choice(USAGE_GROUPS)))
    .default(['key', 'alias', 'model'])
    .describe('What each row is for, separated by commas'),
  since: day.prefault('30d').describe('The first day, in UTC, as a date or a span back from now'),
  until: day.optional().describe('The last day'),
});
export type UsageQuery = z.output<typeof usageQuery>;

const usageRow = z.object({
  day: z.iso.date().optional(),
  key_id: z.string().nullable().optional().describe("null for the operator's key"),
  developer_uid: z.string().optional(),
  alias: z.string().nullable().optional().describe('null if the model was asked by its id'),
  submission_id: z.string().nullable().optional().describe('null if the request reached no model, or that is deleted'),
  requests: z.int(),
  failed: z.int().describe('Of those, the ones that got an error or whose caller left'),
  input_tokens: z.int(),
  output_tokens: z.int(),
});
export type UsageRow = z.output<typeof usageRow>;

export const usageReport = z.object({
  since: z.iso.date(),
  until: z.iso.date(),
  rows: z.array(usageRow).describe('By day, and then those with the most requests first'),
  truncated: z.boolean().describe('Whether there are more than the 10,000 rows that are given'),
});
export type UsageReport = z.output<typeof usageReport>;
