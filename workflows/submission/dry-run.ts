import type { DryRun } from '../../domain/submission/dry-run.js';
import type { DryRunInput, Verdict } from '../../domain/submission/run.js';
import { activities } from '../support/activities.js';
import { verdictOf } from '../support/failures.js';

/** What a submission would do. It holds nothing, so it has nothing to clean up. */
export function dryRun(input: DryRunInput): Promise<Verdict<{ found: DryRun }>> {
  return activities('Inspect the checkpoint and plan its run').planSubmission(input).catch(verdictOf);
}
