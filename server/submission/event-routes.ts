import { z } from 'zod';
import { eventPage, logPage, logQuery } from '../../domain/submission/api.js';
import { numeric } from '../../domain/parsing/fields.js';
import { isOpen } from '../../domain/submission/status.js';
import { findSubmission, present, type App, type Context } from '../support/context.js';
import { ERRORS } from '../support/errors.js';
import { EventWatch } from './event-watch.js';
import { idParams, whenClientLeaves } from '../support/route-options.js';

const PAGE_SIZE = 500;

const querystring = z.strictObject({
  after: numeric(z.int().min(0)).default(0).describe('A cursor'),
  wait: numeric(z.number().min(0).max(60)).default(0).describe('Seconds to wait if there is nothing new'),
});

export function eventRoutes(app: App, context: Context): void {
  const { events } = context.records;
  const watch = new EventWatch(events);

  const revision = z.object({ revision: z.string() });
  app.get(
    '/api/changes',
    {
      schema: {
        summary: 'A text that differs once a log, a status or a rating has changed',
        response: { 200: revision, ...ERRORS },
      },
    },
    async () => {
      const { outcomes, routes, pause, comparisons } = context.records;
      return {
        revision: [
          await events.lastCursor(),
          await outcomes.last(),
          // A large arena's ratings come some time after its battles.
          (await context.standings.recent(['people'])).battles,
          await routes.version(),
          await comparisons.countRunning(),
          (await pause.get())?.time,
        ].join(),
      };
    },
  );

  app.get(
    '/api/submissions/:id/log',
    {
      schema: {
        summary: 'Read or search a log from its end',
        params: idParams,
        querystring: logQuery,
        response: { 200: logPage, ...ERRORS },
      },
    },
    async ({ params, query }) => events.before((await findSubmission(context, params.id)).id, query),
  );

  app.get(
    '/api/submissions/:id/events',
    {
      schema: {
        summary: "Read a submission's log",
        params: idParams,
        querystring,
        response: { 200: eventPage, ...ERRORS },
      },
    },
    async ({ params: { id }, query: { after, wait } }, reply) => {
      const left = whenClientLeaves(reply);
      const { status } = await findSubmission(context, id);
      if (wait > 0 && isOpen(status)) await watch.untilAfter(id, after, wait, left);

      // The record must match the events: one that lags them would stay stale until the next event came.
      for (;;) {
        const found = await events.after(id, after, PAGE_SIZE + 1);
        const submission = await present(context, await findSubmission(context, id));
        const page = found.slice(0, PAGE_SIZE);
        const cursor = page.at(-1)?.cursor ?? after;
        const more = found.length > PAGE_SIZE;
        if (more || (await events.after(id, cursor, 1)).length === 0) return { events: page, cursor, more, submission };
      }
    },
  );
}
