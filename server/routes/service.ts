import { z } from 'zod';
import { serviceStatus } from '../../domain/api.js';
import type { App, Context } from '../context.js';
import { ERRORS } from '../errors.js';

export function serviceRoutes(app: App, { temporal, version }: Context): void {
  const alive = z.object({ ok: z.literal(true), pid: z.int() });
  app.get(
    '/healthz',
    { schema: { summary: 'Whether the server is up', security: [], response: { 200: alive } } },
    () => ({
      ok: true as const,
      pid: process.pid,
    }),
  );

  app.get('/openapi.json', { schema: { hide: true } }, () => app.swagger());

  app.get(
    '/api/status',
    { schema: { summary: 'Whether Temporal and a worker are there', response: { 200: serviceStatus, ...ERRORS } } },
    async () => {
      const workers = await temporal.workerCount().catch(() => null);
      return { version, temporal: { reachable: workers !== null, workers, ui: temporal.ui } };
    },
  );
}
