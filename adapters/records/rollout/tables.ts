import type { Origin } from '../../../domain/rollout/feedback.js';
import type { StepTally, StoredRollout } from '../../../domain/rollout/stored.js';
import type { Sums } from '../../../domain/statistics/means.js';

type Json = string;

export interface RolloutTables {
  rollouts: Pick<StoredRollout, 'rollout_id' | 'number' | 'alias' | 'status'> & { body: Json };
  rollout_tallies: StepTally;
  feedback: { response_id: string; submission_id: string; score: number };
  feedback_sums: Sums & Omit<Origin, 'model'> & { submission_id: string };
}
