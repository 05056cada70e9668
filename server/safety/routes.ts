import { z } from 'zod';
import { replyPage } from '../../domain/submission/api.js';
import { choice, numeric } from '../../domain/parsing/fields.js';
import { REPLY_OUTCOMES } from '../../domain/safety/record.js';
import { findSubmission, type App, type Context } from '../support/context.js';
import { ERRORS } from '../support/errors.js';
import { idParams } from '../support/route-options.js';

const querystring = z.strictObject({
  outcome: choice(REPLY_OUTCOMES).optional(),
  after: numeric(z.int().min(0)).optional().describe('A position'),
  limit: numeric(z.int().min(1).max(500)).default(100),
});

export function replyRoutes(app: App, context: Context): void {
  const { measurements, replies } = context.records;
  app.get(
    '/api/submissions/:id/replies',
    {
      schema: {
        summary: 'The judged replies of the newest scoring',
        params: idParams,
        querystring,
        response: { 200: replyPage, ...ERRORS },
      },
    },
    async ({ params, query: { limit, ...filter } }) => {
      const { id } = await findSubmission(context, params.id);
      const scoring = (await measurements.of([id])).findLast((each) => each.kind === 'safety');
      const found = scoring ? await replies.judged(scoring, { ...filter, limit: limit + 1 }) : [];
      const page = found.slice(0, limit);
      const next = found.length > limit ? (page.at(-1)?.position ?? null) : null;
      return { judge: scoring?.findings.judge ?? null, replies: page, next };
    },
  );
}
