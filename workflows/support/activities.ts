import { proxyActivities, uuid4, type ActivityInterfaceFor } from '@temporalio/workflow';
import type { Activities } from '../../activities/index.js';

/**
 * The activities, with the label that Temporal's UI shows.
 *
 * Temporal's clocks run on while the stack is down, and a worker's restart counts as an attempt, so neither is a fair
 * limit. Each activity has its own deadline and its own limit on faults, which activities/index.ts lists.
 */
export function activities(summary: string): ActivityInterfaceFor<Activities> {
  return proxyActivities<Activities>({
    summary,
    // Temporal demands one. The activity's own deadline ends an attempt that hangs long before this.
    startToCloseTimeout: '30 days',
    // How long a killed worker's activity waits for the next one.
    heartbeatTimeout: '8s',
    // Only lost attempts wait this briefly. After a fault, the activity names its own longer delay.
    retry: { initialInterval: '200ms', backoffCoefficient: 2, maximumInterval: '2s' },
    // Otherwise a create could finish after the clean-up that was meant to undo it.
    cancellationType: 'WAIT_CANCELLATION_COMPLETED',
  });
}

/** With the time in it, because a run that was restored from a backup draws the same random numbers again. */
export function uniqueId(): string {
  return uuid4().slice(0, 8) + Date.now().toString(16).slice(-4);
}
