import { placeInRun } from '../../domain/checkpoint/training-run.js';
import { Refusal } from '../../domain/support/errors.js';

/** For a source that is gone. Undefined unless it is one of a run's numbered checkpoints, which trainers delete. */
export function deletedCheckpoint(label: string): Refusal | undefined {
  if (!placeInRun(label).progress) return undefined;
  return new Refusal(
    `${label} does not exist, or has been deleted. A trainer keeps only its last save_total_limit checkpoints, so ` +
      'raise that if they are gone before Slipway has converted them.',
  );
}
