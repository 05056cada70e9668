import { log } from '../adapters/log.js';
import type { Runtime } from '../adapters/runtime/runtime.js';
import { messageOf } from '../domain/support/errors.js';

const INTERVAL_MS = 60_000;

/** Outside Temporal, since the logs are this machine's and grow whether or not Temporal is up. */
export function keepLogsTrimmed(runtime: Runtime, stop: AbortSignal): void {
  if (stop.aborted) return;
  runtime
    .trimLogs?.()
    .finally(() => setTimeout(() => keepLogsTrimmed(runtime, stop), INTERVAL_MS).unref())
    .catch((error: unknown) => log.warn(`Cannot trim the engines' logs: ${messageOf(error)}`));
}
