import { z } from 'zod';
import { reviewArena } from '../../application/arena/entrants.js';
import { arenaReview, leaderboard, matchup, pause } from '../../domain/arena/api.js';
import { csvOf } from '../../domain/arena/leaderboard.js';
import { JUDGES } from '../../domain/arena/outcomes.js';
import { choice, line, numeric } from '../../domain/parsing/fields.js';
import { requireAdmin } from '../access/authorize.js';
import { Contenders } from './contenders.js';
import type { App, Context } from '../support/context.js';
import { ERRORS } from '../support/errors.js';
import { leaderboardOf, matchupOf } from './leaderboard.js';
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
  const { enabled, grace } = context.settings.arena.retirement;
  const contenders = new Contenders(records, enabled ? grace : undefined);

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
    '/api/arena/matchups',
    {
      schema: {
        summary: "Two models' ratings and their record against each other, by people's votes and by a model's",
        querystring: z.strictObject({ a: line(200), b: line(200) }),
        response: { 200: z.object({ matchups: z.array(matchup) }), ...ERRORS },
      },
    },
    async ({ query: { a, b } }) => ({
      matchups: await Promise.all(JUDGES.map((judge) => matchupOf(context, judge, a, b))),
    }),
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
