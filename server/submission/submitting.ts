import { isDeepStrictEqual } from 'node:util';
import type { FastifyBaseLogger } from 'fastify';
import type { NewSubmission } from '../../adapters/records/submission/submissions.js';
import { admit } from '../../application/submission/admit.js';
import { startRun } from '../../application/submission/start.js';
import { messageOf } from '../../domain/support/errors.js';
import { withProgressLabel } from '../../domain/submission/chosen-models.js';
import type { Caller } from '../../domain/access/keys.js';
import type { SubmissionRecord } from '../../domain/submission/record.js';
import { recordOf, type Submission } from '../../domain/submission/stored.js';
import type { SubmissionBody, SubmissionRequest } from '../../domain/submission/request.js';
import { present, type Context } from '../support/context.js';
import { HttpError } from '../support/errors.js';
import { storedBy } from './stored-by.js';

export interface Sender {
  caller: Caller;
  headers: { 'idempotency-key'?: string };
  log: FastifyBaseLogger;
}

/** The record comes first and is the acknowledgement. If its workflow cannot be started now, the reconciler does it. */
export async function submit(
  context: Context,
  body: SubmissionBody,
  { caller, headers, log }: Sender,
  earlier?: Submission,
): Promise<{ status: 200 | 201; record: SubmissionRecord }> {
  const fresh = await newSubmissionOf(context, body, caller, headers['idempotency-key'], earlier);
  const { hf_token, ...given } = body;
  const { submission, created } = await context.records.submissions.create(fresh, context.settings.max_pending);
  if (![fresh.request, given].some((each) => isDeepStrictEqual(submission.request, JSON.parse(JSON.stringify(each))))) {
    const message = `That idempotency key made ${submission.id} from a different request. Use a new key.`;
    throw new HttpError(409, 'idempotency_conflict', message);
  }

  if (!created) return { status: 200, record: await present(context, submission) };
  try {
    return { status: 201, record: await present(context, await startRun(context, submission)) };
  } catch (error) {
    // It is on record and will run, so the answer must not say otherwise.
    log.warn({ submission_id: submission.id }, `${submission.id} is accepted, but: ${messageOf(error)}`);
    const nothingYet = { measurements: [], rated: undefined, waiting: [], aliases: [], pinned: false, used_by: [] };
    const temporal_url = context.temporal.pageOf(submission.id);
    return { status: 201, record: recordOf(submission, { ...nothingYet, temporal_url }) };
  }
}

/** Checks the request, and records nothing. */
export async function newSubmissionOf(
  context: Context,
  { hf_token, ...given }: SubmissionBody,
  caller: Caller,
  idempotency_key: string | undefined,
  earlier?: Submission,
): Promise<NewSubmission> {
  const request = withProgressLabel(given, earlier?.request);
  const candidate = await admit(context, request, caller);
  if (earlier && isSameModel(earlier.request, request)) candidate.model_repo = earlier.model_repo;
  if (earlier) candidate.gate.stored_by = await storedBy(context, earlier, candidate, caller);
  const sealed_token = hf_token && context.sealToken(hf_token);
  return { ...candidate, sealed_token, developer_uid: caller.developer_uid, idempotency_key };
}

/** Its next version keeps its name, whatever name that source would be given today. */
function isSameModel(earlier: SubmissionRequest, request: SubmissionRequest): boolean {
  return earlier.model_repo === request.model_repo && earlier.repo_name === request.repo_name;
}
