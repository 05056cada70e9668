import { Counter, Gauge, Histogram, type Registry } from 'prom-client';
import type { Gateway } from '../../inference/gateway/gateway.js';
import { OUTCOMES } from '../../inference/gateway/outcome.js';

/** This server's own requests to models. Only a deployed model has series. Returns what brings them up to date. */
export function gatewayMetrics(registry: Registry, gateway: Gateway): () => void {
  const registers = [registry];
  const requests = new Counter({
    name: 'slipway_gateway_requests_total',
    help: 'Requests to models. submission_id is empty if the name led to no deployed model',
    labelNames: ['submission_id', 'outcome'],
    registers,
  });
  const times = new Histogram({
    name: 'slipway_gateway_request_duration_seconds',
    help: 'Time to the end of the reply, with the wait for a turn, of the requests that were answered',
    labelNames: ['submission_id'],
    buckets: [0.025, 0.05, 0.1, 0.25, 0.5, 1, 2, 3.5, 5, 10, 30, 60, 180, 600],
    registers,
  });
  const inFlight = new Gauge({
    name: 'slipway_gateway_in_flight',
    help: 'Requests that run or wait',
    labelNames: ['submission_id'],
    registers,
  });

  const known = new Set<string>();
  const followRoutes = (): void => {
    const { routes } = gateway.directory;
    for (const submission_id of known) {
      if (routes.has(submission_id)) continue;
      known.delete(submission_id);
      for (const outcome of OUTCOMES) requests.remove({ submission_id, outcome });
      times.remove({ submission_id });
      inFlight.remove({ submission_id });
    }
    for (const [submission_id, { lane }] of routes) {
      inFlight.set({ submission_id }, lane.users);
      if (known.has(submission_id)) continue;
      known.add(submission_id);
      for (const outcome of OUTCOMES) requests.inc({ submission_id, outcome }, 0);
      times.zero({ submission_id });
    }
  };

  gateway.onEnd = (id, outcome, seconds) => {
    if (id !== undefined && !known.has(id)) followRoutes();
    const submission_id = id !== undefined && known.has(id) ? id : '';
    requests.inc({ submission_id, outcome });
    if (submission_id && outcome === 'ok') times.observe({ submission_id }, seconds);
  };
  return followRoutes;
}
