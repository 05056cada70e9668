import { log } from '../adapters/log.js';
import type { Temporal } from '../client/temporal/index.js';

/** Temporal can lose its data under a running worker, and with it the reconciler, which brings back all the rest. */
export async function scheduleIfLost(temporal: Temporal, arenaSeconds: number): Promise<void> {
  // An outage is reported by those whom it holds up.
  if (await temporal.schedules.hasReconciler().catch(() => true)) return;
  log.warn('Temporal has lost the reconciler, which is being scheduled again');
  // Temporal Cloud has no such call.
  await temporal.registerSearchAttributes().catch(() => undefined);
  await temporal.schedules.ensureArena(arenaSeconds);
  await temporal.schedules.ensureReconciler();
}
