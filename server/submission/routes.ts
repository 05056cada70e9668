import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import { admit } from '../../application/submission/admit.js';
import { submissionPage } from '../../domain/submission/api.js';
import { dryRun } from '../../domain/submission/dry-run.js';
import { Refusal } from '../../domain/support/errors.js';
import { line, numeric } from '../../domain/parsing/fields.js';
import { MAX_PATH } from '../../domain/parsing/limits.js';
import { submissionRecord } from '../../domain/submission/record.js';
import { withChoice } from '../../domain/submission/chosen-models.js';
import { submissionChanges, withChanges } from '../../domain/submission/resubmission.js';
import { submissionBody } from '../../domain/submission/request.js';
import { findSubmission, present, presentAll, type App, type Context } from '../support/context.js';
import { ERRORS, temporalDidNot } from '../support/errors.js';
import { submit } from './submitting.js';
import { idParams, labelsOf, statusAndLabels, whenClientLeaves } from '../support/route-options.js';

const headers = z.looseObject({
  'idempotency-key': line(200).optional().describe('Requests with one key make one submission'),
});
const created = {
  201: submissionRecord.describe('The new submission'),
  200: submissionRecord.describe('The submission that this idempotency key made earlier'),
  ...ERRORS,
};

const listQuery = z.strictObject({
  ...statusAndLabels,
  model_repo: z.string().max(MAX_PATH).optional(),
  q: line(200)
    .optional()
    .describe('Text in its id, name, repo, source, base, aliases, labels or developer, whatever the case and accents'),
  before: numeric(z.int().min(1)).optional(),
  limit: numeric(z.int().min(1).max(500)).default(100),
});

export function submissionRoutes(app: App, context: Context): void {
  app.post(
    '/api/submissions',
    { schema: { summary: 'Submit a model', headers, body: submissionBody, response: created } },
    async (request, reply) => {
      const { status, record } = await submit(context, request.body, request);
      return reply.status(status).send(record);
    },
  );

  app.post(
    '/api/submissions/:id/resubmit',
    {
      schema: {
        summary: 'Submit again as the next version; the body is merged into its request, and null removes a key',
        params: idParams,
        headers,
        body: submissionChanges,
        response: created,
      },
    },
    async (request, reply) => {
      const found = await findSubmission(context, request.params.id);
      const earlier = { ...found, request: withChoice(found) };
      const { status, record } = await submit(context, withChanges(earlier.request, request.body), request, earlier);
      return reply.status(status).send(record);
    },
  );

  app.post(
    '/api/submissions/check',
    {
      schema: {
        summary: 'Refuse a request as submitting it would, without reading the model, and make no submission',
        body: submissionBody,
        response: { 200: z.object({ model_repo: z.string().describe('What its id would be made from') }), ...ERRORS },
      },
    },
    async ({ body, caller }) => ({ model_repo: (await admit(context, body, caller)).model_repo }),
  );

  app.post(
    '/api/submissions/dry-run',
    {
      schema: {
        summary: 'Say what a submission would do, and make none',
        body: submissionBody,
        response: { 200: dryRun, ...ERRORS },
      },
    },
    async ({ body: { hf_token, ...request }, caller }, reply) => {
      const input = { ...(await admit(context, request, caller)), id: randomUUID() };
      const run = (): ReturnType<typeof context.temporal.dryRun> =>
        context.temporal.dryRun(input, whenClientLeaves(reply)).catch(temporalDidNot('finish the dry run'));
      const verdict = await (hf_token
        ? context.records.hubTokens.lend(input.id, context.sealToken(hf_token), run)
        : run());
      if (verdict.ok) return verdict.found;
      throw new Refusal(verdict.reason);
    },
  );

  app.get(
    '/api/submissions',
    { schema: { summary: 'List submissions', querystring: listQuery, response: { 200: submissionPage, ...ERRORS } } },
    async ({ query: { label, limit, ...filter } }) => {
      const found = await context.records.submissions.list({ ...filter, labels: labelsOf(label), limit: limit + 1 });
      const page = found.slice(0, limit);
      const next = found.length > limit ? (page.at(-1)?.number ?? null) : null;
      return { submissions: await presentAll(context, page), next };
    },
  );

  app.get(
    '/api/submissions/:id',
    { schema: { summary: "A submission's record", params: idParams, response: { 200: submissionRecord, ...ERRORS } } },
    async ({ params }) => present(context, await findSubmission(context, params.id)),
  );
}
