import { z } from 'zod';
import { reviewArena } from '../../application/arena/entrants.js';
import { arenaReview, leaderboard, pause } from '../../domain/arena/api.js';
import { csvOf } from '../../domain/arena/leaderboard.js';
import { JUDGES } from '../../domain/arena/outcomes.js';
import { choice, line, numeric } from '../../domain/parsing/fields.js';
import { requireAdmin } from '../access/authorize.js';
import { Contenders } from './contenders.js';
import type { App, Context } from '../support/context.js';
import { ERRORS } from '../support/errors.js';
import { leaderboardOf } from './leaderboard.js';
import { labelsOf, statusAndLabels } from '../support/route-options.js';

const querystring = z.strictObject({
  ...statusAndLabels,
  judge: choice(JUDGES).default('people'),
  min_battles: numeric(z.int().min(0)).optional(),
  limit: numeric(z.int().min(1)).optional(),
  format: choice(['json', 'csv']).default('json'),
});

export function arenaRoutes(app: App, context: Context): void {
  const { records } = context;
  const contenders = new Contenders(records);

  app.get(
    '/api/leaderboard',
    {
      schema: { summary: 'Ratings, best first', querystring, response: { 200: leaderboard.or(z.string()), ...ERRORS } },
    },
    async ({ query: { judge, format, label, ...filter } }, reply) => {
      const board = await leaderboardOf(context, contenders, judge, {
        ...filter,
        labels: Object.fromEntries(labelsOf(label)),
      });
      return format === 'csv' ? reply.type('text/csv; charset=utf-8').send(`${csvOf(board.rows)}\n`) : board;
    },
  );

  app.get(
    '/api/arena/review',
    {
      schema: {
        summary: 'What the evidence calls for now, and who is spared',
        response: { 200: arenaReview, ...ERRORS },
      },
    },
    async () => {
      const { champion, ...review } = await reviewArena(context);
      return review;
    },
  );

  const summaries = { pause: 'Stop every automatic deletion, retirement and promotion', resume: 'Let them go on' };
  const body = z.strictObject({ reason: line(500).optional() });
  const state = z.object({ paused: pause.nullable() });
  for (const action of ['pause', 'resume'] as const) {
    app.post(
      `/api/${action}`,
      { schema: { summary: summaries[action], body, response: { 200: state, ...ERRORS } } },
      async ({ caller, body: { reason = null } }) => {
        requireAdmin(caller);
        await records.pause.set(action === 'pause' ? { actor: caller.developer_uid, reason } : null);
        return { paused: await records.pause.get() };
      },
    );
  }
}
