import { z } from 'zod';
import type { Caller } from '../../domain/access/keys.js';
import {
  comparison,
  comparisonRequest,
  comparisonSummary,
  examplePage,
  exampleQuery,
} from '../../domain/evaluation/comparison.js';
import type { StoredComparison } from '../../domain/evaluation/stored.js';
import type { App, Context } from '../support/context.js';
import { ERRORS, HttpError, temporalDidNot } from '../support/errors.js';
import { comparisonOf, examplesOf, summaryOf } from './present.js';
import { startComparison } from './start.js';

const params = z.object({ id: z.string() });
const headers = z.looseObject({ 'idempotency-key': z.string().min(1).max(200).optional() });
const response = { 200: comparison, ...ERRORS };
const MOST_LISTED = 100;

export function comparisonRoutes(app: App, context: Context): void {
  const { comparisons } = context.records;
  const visibleTo = ({ role, developer_uid }: Caller): { developer_uid?: string } =>
    role === 'admin' ? {} : { developer_uid };

  async function find(comparison_id: string, caller: Caller): Promise<StoredComparison> {
    const [found] = await comparisons.list({ comparison_id, ...visibleTo(caller) }, 1);
    if (found) return found;
    throw new HttpError(
      404,
      'not_found',
      `There is no comparison ${JSON.stringify(comparison_id)}. \`slipway comparisons list\` shows them.`,
    );
  }

  app.post(
    '/api/comparisons',
    {
      schema: {
        summary: 'Evaluate models on the same examples, and recommend one',
        body: comparisonRequest,
        headers,
        response,
      },
    },
    async (request) => comparisonOf(context, await startComparison(context, request.body, request)),
  );

  const listed = z.object({ comparisons: z.array(comparisonSummary).describe('The newest hundred') });
  app.get(
    '/api/comparisons',
    {
      schema: { summary: "The caller's comparisons, or for an admin everyone's", response: { 200: listed, ...ERRORS } },
    },
    async ({ caller }) => ({
      comparisons: await Promise.all(
        (await comparisons.list(visibleTo(caller), MOST_LISTED)).map((each) => summaryOf(context, each)),
      ),
    }),
  );

  app.get(
    '/api/comparisons/:id',
    { schema: { summary: 'One of those, with its table', params, response } },
    async ({ params: { id }, caller }) => comparisonOf(context, await find(id, caller)),
  );

  app.get(
    '/api/comparisons/:id/examples',
    {
      schema: {
        summary: 'The examples on which one of its models did better, worse or worst',
        params,
        querystring: exampleQuery,
        response: { 200: examplePage, ...ERRORS },
      },
    },
    async ({ params: { id }, query, caller }) => examplesOf(context, await find(id, caller), query),
  );

  app.post(
    '/api/comparisons/:id/cancel',
    { schema: { summary: 'Stop it. The answers that it has got are kept', params, response } },
    async ({ params: { id }, caller }) => {
      const stored = await find(id, caller);
      if (stored.status === 'running')
        await context.temporal.cancelComparison(id).catch(temporalDidNot('take the cancel'));
      return comparisonOf(context, stored);
    },
  );
}
