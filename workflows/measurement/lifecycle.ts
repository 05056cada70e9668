import { CancellationScope } from '@temporalio/workflow';
import type { MeasurementRef, MeasurementResult } from '../../domain/submission/run.js';
import { activities } from '../support/activities.js';
import { cancellationIn, failureTypeOf, verdictOf } from '../support/failures.js';

/** Runs a measurement's steps and then, whatever came of them, removes all that they made. */
export async function measuring(
  at: MeasurementRef,
  steps: () => Promise<MeasurementResult>,
): Promise<MeasurementResult> {
  let cancellation: Error | undefined;
  const result = await steps().catch((error: unknown) => {
    cancellation = cancellationIn(error);
    return cancellation ? STOPPED : resultOf(error);
  });
  await end(at, result);
  if (cancellation) throw cancellation;
  return result;
}

export function end(at: MeasurementRef, result: MeasurementResult): Promise<void> {
  const label = `Clean up, and record the ${at.kind === 'safety' ? 'scoring' : at.kind} as ${result.outcome}`;
  return CancellationScope.nonCancellable(() => activities(label).endMeasurement({ ...at, ...result }));
}

export function failed({ reason }: { reason: string }): MeasurementResult {
  return { outcome: 'failed', reason };
}

export const STOPPED: MeasurementResult = { outcome: 'cancelled', reason: 'It was stopped before it finished' };

function resultOf(error: unknown): MeasurementResult {
  // The reconciler may fence a terminated parent's work before the cancellation gets here.
  const fenced = ['StalePhase', 'Revoked'].includes(failureTypeOf(error) ?? '');
  return fenced ? STOPPED : failed(verdictOf(error));
}
