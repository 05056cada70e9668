import { z } from 'zod';
import { choice, line } from '../parsing/fields.js';
import { meanInterval, type Sums } from '../statistics/means.js';

export const feedbackRequest = z
  .strictObject({
    response_id: line(200).describe("The `id` of an answer under /v1, or a chat's `response_id`"),
    thumb: choice(['up', 'down']).optional(),
    score: z.number().min(0).max(1).optional().describe('1 is the best, as a thumb up is'),
  })
  .refine(({ thumb, score }) => (thumb === undefined) !== (score === undefined), 'needs either thumb or score');
export type FeedbackRequest = z.input<typeof feedbackRequest>;

export const feedbackReceipt = z.object({ response_id: z.string(), submission_id: z.string(), score: z.number() });
export type FeedbackReceipt = z.output<typeof feedbackReceipt>;

export const feedbackSummary = z.object({
  count: z.int(),
  mean: z.number().describe('From 0 to 1'),
  interval: z.object({ low: z.number(), high: z.number() }).nullable().describe('95%'),
});

export function feedbackSummaryOf(sums: Sums): z.output<typeof feedbackSummary> {
  return { count: sums.count, mean: sums.sum / sums.count, interval: meanInterval(sums, true) };
}

/** Where a response came from. `model` is a submission's number. Outside a rollout, the other two are 0. */
export interface Origin {
  model: number;
  rollout: number;
  user_group: number;
}
