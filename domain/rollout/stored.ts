import type { Rollout, RolloutStep } from './api.js';
import type { RolloutPlan } from './settings.js';

export interface StoredRollout extends Omit<Rollout, 'temporal_url' | 'steps'> {
  number: number;
  plan: RolloutPlan;
  /** What its starter gave as the reason. */
  purpose: string | null;
  /** Those that have begun. The last has no evidence until it ends. */
  steps: RolloutStep[];
  /** For how long a worker has watched the present step, unpaused. */
  held_seconds: number;
}

/** Users and conversations are dealt into so many groups, and only those are counted. */
export const USER_GROUPS = 64;

export const TALLY_COUNTS = ['failed', 'answered', 'sum', 'squares', 'paced_sum', 'paced_squares'] as const;

/** How one group's requests to one model ended. The sums are of the logarithms of seconds, and of seconds for a token. */
export type Tally = Record<(typeof TALLY_COUNTS)[number], number>;

export interface StepTally extends Tally {
  rollout_id: string;
  step: number;
  submission_id: string;
  user_group: number;
}

/** A request was answered, failed through its model's fault, or ended in a way that says nothing of the model. */
export type Ending = { seconds: number; input_tokens: number; output_tokens: number } | 'failed' | 'void';

/** An engine reads a prompt's token about this many times as fast as it writes one. */
const READING_SPEED = 20;

export function emptyTally(): Tally {
  return { failed: 0, answered: 0, sum: 0, squares: 0, paced_sum: 0, paced_squares: 0 };
}

export function addEnding(tally: Tally, ending: Ending): void {
  if (ending === 'failed') tally.failed++;
  if (typeof ending !== 'object') return;
  const whole = Math.log(ending.seconds);
  const paced = whole - Math.log(1 + ending.output_tokens + ending.input_tokens / READING_SPEED);
  tally.answered++;
  tally.sum += whole;
  tally.squares += whole ** 2;
  tally.paced_sum += paced;
  tally.paced_squares += paced ** 2;
}
