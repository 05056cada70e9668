import {
  ActivityFailure,
  CancellationScope,
  CancelledFailure,
  isCancellation,
  proxyActivities,
  uuid4,
  type ActivityInterfaceFor,
} from '@temporalio/workflow';
import type { Activities } from '../../activities/index.js';

/**
 * The activities, with the label that Temporal's UI shows.
 *
 * A worker's restart spends an attempt, and Temporal's clocks run on while the stack is down. So neither attempts nor
 * time are limited here: an activity keeps its own deadline, and gives up with a failure that is not retried.
 */
export function activities(summary: string): ActivityInterfaceFor<Activities> {
  return proxyActivities<Activities>({
    summary,
    startToCloseTimeout: '30 days',
    // How long a killed worker's activity waits for the next one.
    heartbeatTimeout: '8s',
    // Only lost attempts wait this briefly. After a fault, the activity names its own longer delay.
    retry: { initialInterval: '200ms', backoffCoefficient: 2, maximumInterval: '2s' },
    // Otherwise a create could finish after the clean-up that was meant to undo it.
    cancellationType: 'WAIT_CANCELLATION_COMPLETED',
  });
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

/** With the time in it, because a run that was restored from a backup draws the same random numbers again. */
export function uniqueId(): string {
  return uuid4().slice(0, 8) + Date.now().toString(16).slice(-4);
}
