import { MEASUREMENTS, type Measurement, type MeasurementOutcome } from '../../domain/measurement/kinds.js';
import type { SubmissionRecord } from '../../domain/submission/record.js';

/** Each measurement's signal, which is also its command. */
export const MEASUREMENT_COMMANDS = { profile: 'profile', safety: 'score' } as const satisfies Record<
  Measurement,
  string
>;

export { MEASUREMENTS };

const NAMES: Record<Measurement, string> = { profile: 'profile', safety: 'scoring' };

/** Such as "profile and scoring". */
export function measurementNames(kinds: Measurement[]): string {
  return kinds.map((kind) => NAMES[kind]).join(' and ');
}

/** undefined if it was never begun. One that a terminated workflow left open counts as cancelled. */
export function stateOf(record: SubmissionRecord, kind: Measurement): MeasurementOutcome | 'running' | undefined {
  const measurement = record[kind];
  if (!measurement) return undefined;
  return measurement.outcome ?? (record.status === 'deployed' ? 'running' : 'cancelled');
}

export function runningMeasurements(record: SubmissionRecord): Measurement[] {
  const running = MEASUREMENTS.filter((kind) => stateOf(record, kind) === 'running');
  // A model that writes no replies has its scoring skipped a moment after it opens.
  return (record.kind ?? 'chat') !== 'chat' ? running.filter((kind) => kind !== 'safety') : running;
}

/** Why a measurement that failed or was cancelled has no result. */
export function failureOf(record: SubmissionRecord, kind: Measurement): string | undefined {
  const state = stateOf(record, kind);
  if (state !== 'failed' && state !== 'cancelled') return undefined;
  const reason = record[kind]?.reason ?? record.status_reason;
  return `The ${NAMES[kind]} of ${record.submission_id} ${state === 'failed' ? 'failed' : 'was cancelled'}: ${reason}`;
}

export function isUnderMinimum({ safety }: SubmissionRecord): boolean {
  return safety?.under_minimum ?? false;
}

/** Whether this deployment is there only to be measured. A redeploy is meant to stay. */
export function isEvaluation({ evaluate_only, deployment }: SubmissionRecord): boolean {
  return evaluate_only && deployment === 1;
}
