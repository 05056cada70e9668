import { dayOf, usageQuery, usageReport } from '../../domain/usage/api.js';
import type { App, Context } from '../support/context.js';
import { ERRORS } from '../support/errors.js';

const MOST_ROWS = 10_000;

export function usageRoutes(app: App, { records, gateway }: Context): void {
  app.get(
    '/api/usage',
    {
      schema: {
        summary: "Requests and tokens of the caller's keys, or for an admin of everyone's",
        querystring: usageQuery,
        response: { 200: usageReport, ...ERRORS },
      },
    },
    async ({ query: { by, since, until = dayOf(Date.now()) }, caller: { role, developer_uid } }) => {
      await gateway.meter.write();
      const rows = await records.usage.report(
        { by, since, until },
        role === 'admin' ? {} : { developer_uid },
        MOST_ROWS + 1,
      );
      return { since, until, rows: rows.slice(0, MOST_ROWS), truncated: rows.length > MOST_ROWS };
    },
  );
}
