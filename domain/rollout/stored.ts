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

/** How one model's requests ended in one step. */
export interface Tally {
  failed: number;
  answered: number;
  /** Of the logarithms of the answered requests' seconds. */
  sum: number;
  squares: number;
}

export interface StepTally extends Tally {
  rollout_id: string;
  step: number;
  submission_id: string;
}

export function emptyTally(): Tally {
  return { failed: 0, answered: 0, sum: 0, squares: 0 };
}

export function sumOfTallies(one: Tally, other: Tally): Tally {
  return {
    failed: one.failed + other.failed,
    answered: one.answered + other.answered,
    sum: one.sum + other.sum,
    squares: one.squares + other.squares,
  };
}
