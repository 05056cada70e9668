import type { SubmissionRecord } from '../../../domain/submission/record.js';
import { RunFailed } from '../../support/exit.js';
import { isEvaluation, isUnderMinimum, MEASUREMENTS, failureOf } from '../../measurement/state.js';

export function requireDeployed({ submission_id, status, status_reason }: SubmissionRecord): void {
  if (status === 'deployed') return;
  throw new RunFailed(`${submission_id} ${status === 'failed' ? 'failed' : `is ${status}`}: ${status_reason}`);
}

export function measurementFailures(record: SubmissionRecord): string[] {
  return MEASUREMENTS.flatMap((kind) => failureOf(record, kind) ?? []);
}

/** A run succeeds by leaving a deployed model or, if it is an evaluation, its measurements. */
export function requireSuccess(record: SubmissionRecord): void {
  // A first deployment can reach `inactive` only through `deployed`.
  const evaluated = isEvaluation(record) && record.status === 'inactive' && !isUnderMinimum(record);
  if (!evaluated) return requireDeployed(record);
  const missing = measurementFailures(record);
  if (missing.length > 0) throw new RunFailed(missing.join('\n'));
}
