import { setImmediate as breathe } from 'node:timers/promises';
import { Counter, Histogram, type Registry } from 'prom-client';
import type { Records } from '../../adapters/records/index.js';
import { STAGE_OUTCOMES, STAGES, STATUSES } from '../../domain/submission/status.js';
import { UNDELIVERED } from '../../domain/webhook/delivery.js';

/** Counts the events from the first on, so a restart loses none and all servers agree. Returns what reads the new ones. */
export function eventMetrics(registry: Registry, records: Records): () => Promise<void> {
  const registers = [registry];
  const changes = new Counter({
    name: 'slipway_status_changes_total',
    help: 'Changes of status, by the new status',
    labelNames: ['status'],
    registers,
  });
  const outcomes = new Counter({
    name: 'slipway_stage_outcomes_total',
    help: 'Stages that have ended',
    labelNames: ['stage', 'outcome'],
    registers,
  });
  const times = new Histogram({
    name: 'slipway_stage_duration_seconds',
    help: 'Time of the stages that ended as done, with any wait in a queue',
    labelNames: ['stage'],
    buckets: [0.1, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600, 1200, 3600, 10_800],
    registers,
  });
  const undelivered = new Counter({
    name: 'slipway_webhooks_undelivered_total',
    help: 'Deliveries that were given up',
    registers,
  });
  // Prometheus sees no increase in a series that begins at 1.
  for (const status of STATUSES) changes.inc({ status }, 0);
  for (const stage of STAGES) {
    times.zero({ stage });
    for (const outcome of STAGE_OUTCOMES) outcomes.inc({ stage, outcome }, 0);
  }

  let after = 0;
  return async () => {
    for (const last = await records.events.lastCursor(); after < last; await breathe()) {
      const { events, cursor } = await records.monitoring.counted(after, last);
      for (const event of events) {
        if (event.type === 'status') changes.inc({ status: event.status });
        if (event.key.endsWith(UNDELIVERED)) undelivered.inc();
        if (event.type !== 'stage' || event.outcome === null) continue;
        const { stage, outcome, seconds } = event;
        outcomes.inc({ stage, outcome });
        if (outcome === 'done' && seconds !== undefined) times.observe({ stage }, seconds);
      }
      after = cursor;
    }
  };
}
