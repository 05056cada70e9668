import { log } from '../../adapters/log.js';
import type { Records } from '../../adapters/records/index.js';

const INTERVAL_MS = 1000;

/**
 * Stops this process, as SIGTERM does, once a newer version has migrated the database. If it went on, it would apply
 * old rules to new records, and take workflow tasks that it cannot replay.
 */
export function stopWhenSuperseded(records: Records, stop: AbortSignal): void {
  setTimeout(() => {
    if (stop.aborted) return;
    const again = (): void => stopWhenSuperseded(records, stop);
    // An outage is reported by those whom it holds up.
    records.schema.isNewer().then((isNewer) => (isNewer ? leave() : again()), again);
  }, INTERVAL_MS).unref();
}

function leave(): void {
  log.error('Stopping, since a newer Slipway has migrated the database. Upgrade this one.');
  process.kill(process.pid, 'SIGTERM');
}
