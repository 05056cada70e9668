import { collectDefaultMetrics, Gauge, Registry } from 'prom-client';
import { within } from '../../domain/support/time-limit.js';
import type { Context } from '../support/context.js';
import { eventMetrics } from './events.js';
import { gatewayMetrics } from './gateway.js';
import { stateMetrics } from './state.js';
import { usageMetrics } from './usage.js';

export const METRICS_TYPE = Registry.PROMETHEUS_CONTENT_TYPE;

/** Well within Prometheus' own 10 s, so that an outage is reported and not suffered. */
const READ_MS = 3000;

/** Returns what makes one scrape's text. */
export function createMetrics(context: Context): () => Promise<string> {
  const own = new Registry();
  const recorded = new Registry();
  const gauge = (name: string, help: string): Gauge => new Gauge({ name, help, registers: [own] });
  const recordsUp = gauge('slipway_records_up', '1 if the database was read for this scrape');
  const temporalUp = gauge('slipway_temporal_up', '1 if Temporal answered for this scrape');
  const workers = gauge('slipway_workers', 'Workers that poll Temporal and were alive in the last 20 s');
  collectDefaultMetrics({ register: own, eventLoopMonitoringPrecision: 100 });
  const readGateway = gatewayMetrics(own, context.gateway);
  const readUsage = usageMetrics(own, context.gateway.meter);
  const reads = [eventMetrics(recorded, context.records), stateMetrics(recorded, context)].map(shared);
  const countWorkers = shared(() => context.temporal.workers.count());

  return async () => {
    const [read, count] = await Promise.all([inTime(Promise.all(reads.map((each) => each()))), inTime(countWorkers())]);
    recordsUp.set(read ? 1 : 0);
    temporalUp.set(count === undefined ? 0 : 1);
    if (count === undefined) workers.remove();
    else workers.set(count);
    readGateway();
    readUsage();
    // What could not be read is left out, and not served stale.
    return (await Promise.all([own.metrics(), read ? recorded.metrics() : ''])).join('\n');
  };
}

function inTime<Result>(work: Promise<Result>): Promise<Result | undefined> {
  return within(READ_MS, work).catch(() => undefined);
}

/** Scrapes that overlap share one read, so no event counts twice and none piles up on a frozen database. */
function shared<Result>(read: () => Promise<Result>): () => Promise<Result> {
  let underWay: Promise<Result> | undefined;
  return () => (underWay ??= read().finally(() => (underWay = undefined)));
}
