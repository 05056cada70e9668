import { z } from 'zod';
import { choice, duration, numeric, section } from '../parsing/fields.js';

const MOST_STEPS = 20;

/** The operator's margins are not among these, so that nobody who may move an alias can loosen them. */
export const rolloutPace = {
  steps: z
    .array(numeric(z.number().gt(0).max(100)))
    .min(1)
    .max(MOST_STEPS)
    .refine((steps) => steps.every((step, at) => at === 0 || step > steps[at - 1]!), 'must rise')
    .refine((steps) => steps[0]! < 100, 'must begin under 100, or nothing is left to compare with'),
  min_hold: duration,
  max_hold: duration,
};

export const rolloutSettings = section({
  steps: rolloutPace.steps
    .default([5, 25, 50, 100])
    .describe("The candidate's percentage of the traffic in each step."),
  min_hold: duration.prefault('30s').describe('The least time that a step is held, whatever the evidence.'),
  max_hold: duration
    .prefault('1d')
    .describe('A step that lacks the evidence after this long is rolled back. Time while it is paused does not count.'),
  error_margin: numeric(z.number().min(0.0001).max(0.5))
    .default(0.02)
    .describe('How much larger a share of its requests the candidate may fail. 0.02 is two percentage points.'),
  latency_margin: numeric(z.number().min(1.01).max(100))
    .default(1.5)
    .describe('How many times as long the candidate may take over a typical request.'),
  feedback_margin: numeric(z.number().min(0.001).max(1))
    .default(0.1)
    .describe("How much lower the candidate's mean feedback may be, on the scale from 0 to 1."),
  feedback: choice(['auto', 'required', 'ignored'])
    .default('auto')
    .describe(
      'Whether a step waits for feedback. With `auto` it does while enough comes to settle it within `rollout.max_hold`.',
    ),
}).describe(
  '[A rollout](rollouts.md) moves an alias to a model step by step. Each keeps these as they were at its start.',
);
export type RolloutPlan = z.output<typeof rolloutSettings>;
