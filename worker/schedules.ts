import { log } from '../adapters/log.js';
import type { Temporal } from '../client/temporal.js';
import { rootMessageOf } from '../domain/support/errors.js';

const INTERVAL_MS = 15_000;

/** Temporal can lose its data under a running worker, and with it the reconciler, which brings back all the rest. */
export function keepScheduled(temporal: Temporal, arenaSeconds: number, stop: AbortSignal): void {
  setTimeout(() => {
    if (stop.aborted) return;
    scheduleIfLost(temporal, arenaSeconds)
      .finally(() => keepScheduled(temporal, arenaSeconds, stop))
      .catch((error: unknown) => log.warn(`Cannot schedule the reconciler yet: ${rootMessageOf(error)}`));
  }, INTERVAL_MS).unref();
}

async function scheduleIfLost(temporal: Temporal, arenaSeconds: number): Promise<void> {
  // An outage is reported by those whom it holds up.
  if (await temporal.hasReconciler().catch(() => true)) return;
  log.warn('Temporal has lost the reconciler, which is being scheduled again');
  // Temporal Cloud has no such call.
  await temporal.registerSearchAttributes().catch(() => undefined);
  await temporal.scheduleArena(arenaSeconds);
  await temporal.scheduleReconciler();
}
