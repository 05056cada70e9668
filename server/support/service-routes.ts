import { z } from 'zod';
import { serviceStatus } from '../../domain/submission/api.js';
import { rootMessageOf } from '../../domain/support/errors.js';
import { reconcilerPlan } from '../../domain/reconciler/plan.js';
import { requireAdmin } from '../access/authorize.js';
import type { App, Context } from './context.js';
import { ERRORS, HttpError } from './errors.js';
import { createMetrics, METRICS_TYPE } from '../metrics/index.js';
import { whenClientLeaves } from './route-options.js';

export function serviceRoutes(app: App, context: Context): void {
  const { temporal, version } = context;
  const alive = z.object({ ok: z.literal(true), pid: z.int() });
  app.get(
    '/healthz',
    { schema: { summary: 'Whether the server is up', security: [], response: { 200: alive } } },
    () => ({
      ok: true as const,
      pid: process.pid,
    }),
  );

  const scrape = createMetrics(context);
  app.get('/metrics', { schema: { summary: "Metrics, in Prometheus' text format" } }, async (_, reply) => {
    const text = await scrape();
    return reply.type(METRICS_TYPE).send(text);
  });

  app.get('/openapi.json', { schema: { hide: true } }, () => app.swagger());

  app.get(
    '/api/status',
    { schema: { summary: 'Whether Temporal and a worker are there', response: { 200: serviceStatus, ...ERRORS } } },
    async () => {
      const workers = await temporal.workers.count().catch(() => null);
      return { version, temporal: { reachable: workers !== null, workers, ui: temporal.ui } };
    },
  );

  app.get(
    '/api/reconciler',
    { schema: { summary: 'What the reconciler would do now', response: { 200: reconcilerPlan, ...ERRORS } } },
    ({ caller }, reply) => {
      requireAdmin(caller);
      return temporal.reconcilerDryRun(whenClientLeaves(reply)).catch((error: unknown) => {
        throw new HttpError(503, 'outage', `The reconciler cannot see, and so does nothing: ${rootMessageOf(error)}`);
      });
    },
  );
}
