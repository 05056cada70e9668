import {
  ActivityFailure,
  ApplicationFailure,
  CancellationScope,
  CancelledFailure,
  isCancellation,
} from '@temporalio/workflow';
import { rootMessageOf } from '../../domain/support/errors.js';
import { BUG } from '../../domain/support/temporal-names.js';

/** An activity that gave up, or was cancelled, ends its work as a verdict does. Anything else is the workflow's own bug. */
export function verdictOf(error: unknown): { ok: false; reason: string } {
  if (error instanceof ActivityFailure || isCancellation(error)) return { ok: false, reason: rootMessageOf(error) };
  throw error;
}

/** For an activity whose programming error must fail only the request that it serves. Anything else is thrown. */
export function bugIn(error: unknown): { bug: string } {
  if (failureTypeOf(error) === BUG) return { bug: rootMessageOf(error) };
  throw error;
}

export function failureTypeOf(error: unknown): string | undefined {
  const cause = error instanceof ActivityFailure && error.cause;
  return cause instanceof ApplicationFailure ? (cause.type ?? undefined) : undefined;
}

/**
 * The cancellation that `error` stands for, if it does. Temporal retries no activity that it has asked to stop, so one
 * whose worker died before it could agree ends in a timeout.
 */
export function cancellationIn(error: unknown): Error | undefined {
  if (isCancellation(error)) return error as Error;
  const wasAskedToStop = error instanceof ActivityFailure && CancellationScope.current().consideredCancelled;
  return wasAskedToStop ? new CancelledFailure('Workflow cancelled', [], error) : undefined;
}
