import type { StepTally, StoredRollout } from '../../../domain/rollout/stored.js';
import type { Sums } from '../../../domain/statistics/means.js';

type Json = string;

/** `rollout` is the number of the one in which the response was given, or 0. */
interface Answerer {
  submission_id: string;
  rollout: number;
}

export interface RolloutTables {
  rollouts: Pick<StoredRollout, 'rollout_id' | 'number' | 'alias' | 'status'> & { body: Json };
  rollout_tallies: StepTally;
  feedback: Answerer & { response_id: string; score: number; time: string };
  feedback_sums: Answerer & Sums;
}
