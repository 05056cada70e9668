import { isDeepStrictEqual } from 'node:util';
import type { FastifyBaseLogger } from 'fastify';
import { z } from 'zod';
import { submissionPage } from '../../domain/api.js';
import { rootMessageOf } from '../../domain/errors.js';
import { choice, line, numeric } from '../../domain/fields.js';
import { submissionRecord, type SubmissionRecord } from '../../domain/record.js';
import { parseSourceRef, repoNameOf } from '../../domain/source.js';
import { STATUSES } from '../../domain/status.js';
import type { Submission } from '../../domain/stored-submission.js';
import { submissionChanges, submissionRequest, type SubmissionRequest } from '../../domain/submission.js';
import { ACTOR, findSubmission, present, type App, type Context } from '../context.js';
import { ERRORS, HttpError } from '../errors.js';
import { idParams } from './common.js';

const headers = z.looseObject({
  'idempotency-key': line(200).optional().describe('Requests with one key make one submission'),
});
const created = {
  201: submissionRecord.describe('The new submission'),
  200: submissionRecord.describe('The submission that this idempotency key made earlier'),
  ...ERRORS,
};

/** A query parameter that may be given once or several times. */
function repeatable<Item extends z.ZodType>(item: Item): z.ZodOptional<z.ZodType<z.output<Item>[]>> {
  return z.preprocess((value) => [value].flat(), z.array(item).max(64)).optional();
}

const listQuery = z.strictObject({
  status: repeatable(choice(STATUSES)),
  model_repo: z.string().optional(),
  label: repeatable(z.string().regex(/^[^=]+=/, 'must be key=value')).describe('key=value; all must match'),
  before: numeric(z.int().min(1)).optional(),
  limit: numeric(z.int().min(1).max(500)).default(100),
});

export function submissionRoutes(app: App, context: Context): void {
  app.post(
    '/api/submissions',
    { schema: { summary: 'Submit a model', headers, body: submissionRequest, response: created } },
    async ({ body, headers, log }, reply) => {
      const { status, record } = await submit(context, body, headers['idempotency-key'], log);
      return reply.status(status).send(record);
    },
  );

  app.post(
    '/api/submissions/:id/resubmit',
    {
      schema: {
        summary: 'Submit again as the next version; each key in the body replaces the earlier one',
        params: idParams,
        headers,
        body: submissionChanges,
        response: created,
      },
    },
    async ({ params, body, headers, log }, reply) => {
      const { request } = await findSubmission(context, params.id);
      const { status, record } = await submit(context, { ...request, ...body }, headers['idempotency-key'], log);
      return reply.status(status).send(record);
    },
  );

  app.get(
    '/api/submissions',
    { schema: { summary: 'List submissions', querystring: listQuery, response: { 200: submissionPage, ...ERRORS } } },
    async ({ query: { label = [], limit, ...filter } }) => {
      const labels = label.map((pair): [string, string] => {
        const equals = pair.indexOf('=');
        return [pair.slice(0, equals), pair.slice(equals + 1)];
      });
      const found = await context.records.submissions.list({ ...filter, labels, limit: limit + 1 });
      const page = found.slice(0, limit);
      const next = found.length > limit ? (page.at(-1)?.number ?? null) : null;
      return { submissions: page.map((submission) => present(context, submission)), next };
    },
  );

  app.get(
    '/api/submissions/:id',
    { schema: { summary: "A submission's record", params: idParams, response: { 200: submissionRecord, ...ERRORS } } },
    async ({ params }) => present(context, await findSubmission(context, params.id)),
  );
}

/** The record comes first and is the acknowledgement. If its workflow cannot be started now, the reconciler does it. */
async function submit(
  context: Context,
  request: SubmissionRequest,
  idempotency_key: string | undefined,
  log: FastifyBaseLogger,
): Promise<{ status: 200 | 201; record: SubmissionRecord }> {
  const { records, settings, temporal, engine } = context;
  const { submission, created } = await records.submissions.create({
    model_repo: repoNameOf(parseSourceRef(request.model_repo), request.repo_name),
    developer_uid: ACTOR,
    request,
    gate: { latency_check: settings.latency_check, deploy_timeout: settings.deploy.timeout },
    engine: engine.name,
    idempotency_key,
  });
  if (!isDeepStrictEqual(submission.request, JSON.parse(JSON.stringify(request)))) {
    const message = `That idempotency key made ${submission.id} from a different request. Use a new key.`;
    throw new HttpError(409, 'idempotency_conflict', message);
  }

  if (!created) return { status: 200, record: present(context, submission) };
  return { status: 201, record: present(context, await start(context, submission, log)) };
}

async function start(context: Context, submission: Submission, log: FastifyBaseLogger): Promise<Submission> {
  const { records, temporal } = context;
  const { id } = submission;
  try {
    if (await temporal.startSubmission(submission)) return submission;
  } catch (error) {
    const message = `Temporal did not start the run (${rootMessageOf(error)}). It starts once Temporal and a worker are up.`;
    log.warn(`${id}: ${message}`);
    await records.events.append(id, [{ type: 'log', level: 'warn', source: 'slipway', key: 'unstarted', message }]);
    return submission;
  }
  // It will never have a workflow to write its status.
  const reason =
    `Temporal has an earlier run named ${id} that this database does not know. ` +
    'Check the database setting. If it is right, resubmit to take the next version.';
  await records.phases.transition({ submission_id: id, phase: 0, to: 'failed', reason, actor: 'slipway' });
  return findSubmission(context, id);
}
