import { isDeepStrictEqual } from 'node:util';
import type { FastifyBaseLogger } from 'fastify';
import { allowedSourcesOf } from '../../application/upload/access.js';
import { refuseUnlessAllowed } from '../../domain/access/allowed-sources.js';
import { InvalidInput, messageOf, rootMessageOf } from '../../domain/support/errors.js';
import { withProgressLabel } from '../../domain/submission/chosen-models.js';
import { gateOf } from '../../domain/submission/gate.js';
import type { Caller } from '../../domain/access/keys.js';
import { refuseUnserved } from '../../domain/artifact/quantization.js';
import type { SubmissionRecord } from '../../domain/submission/record.js';
import { whyCannotRank } from '../../domain/inference/reward.js';
import type { DryRunInput } from '../../domain/submission/run.js';
import { parseSourceRef, repoNameOf } from '../../domain/checkpoint/source.js';
import { recordOf, type Submission } from '../../domain/submission/stored.js';
import type { SubmissionBody, SubmissionRequest } from '../../domain/submission/request.js';
import { findSubmission, present, type Context } from '../support/context.js';
import { HttpError } from '../support/errors.js';
import { storedBy } from './stored-by.js';

interface Sender {
  caller: Caller;
  headers: { 'idempotency-key'?: string };
  log: FastifyBaseLogger;
}

/** Puts a request under the operator's settings as they are now. */
export async function admit(context: Context, request: SubmissionRequest, caller: Caller): Promise<DryRunInput> {
  const { settings } = context;
  const source = parseSourceRef(request.model_repo);
  const allowed_sources = await allowedSourcesOf(context, request, caller);
  try {
    if (allowed_sources) refuseUnlessAllowed(source, allowed_sources);
    if (allowed_sources && request.base_model) refuseUnlessAllowed(parseSourceRef(request.base_model), allowed_sources);
  } catch (error) {
    throw new HttpError(403, 'forbidden', messageOf(error));
  }
  if (request.skip_scoring && settings.safety.minimum !== undefined) {
    const message = `cannot be used: the operator asks for a score of ${settings.safety.minimum} (safety.minimum). Leave it out.`;
    throw new InvalidInput('The request', [{ key: 'skip_scoring', message }]);
  }
  const gate = gateOf(settings, allowed_sources, request.hardware);
  refuseUnserved({ request, gate });
  if ((request.generation_params?.best_of ?? 1) > 1) gate.reward_model = await rewardModelFor(context, request);
  return { model_repo: repoNameOf(source, request.repo_name), request, gate };
}

/** It is fixed now, so that the replies which were checked and scored are those that users get. */
async function rewardModelFor(
  { settings, records }: Context,
  { reward_model = 'default' }: SubmissionRequest,
): Promise<string> {
  const refuse = (message: string): InvalidInput => new InvalidInput('The request', [{ key: 'reward_model', message }]);
  const name = reward_model.toLowerCase() === 'default' ? settings.reward_model : reward_model;
  if (!name)
    throw refuse(
      'is needed when best_of is above 1, and the settings name no default. Give the id of a deployed reward model.',
    );
  const id = (await records.aliases.history(name)).at(-1)?.submission_id ?? name;
  const reward = await records.submissions.get(id);
  if (!reward) throw refuse(`there is no submission or alias ${JSON.stringify(name)}.`);
  const { status, inspected } = reward;
  if (status !== 'deployed' && status !== 'pending') throw refuse(`${id} is ${status}, and must be deployed.`);
  const unfit = inspected && whyCannotRank(inspected.model, inspected.reward_score);
  if (unfit) throw refuse(`${id} cannot pick a reply: ${unfit}.`);
  return id;
}

/** The record comes first and is the acknowledgement. If its workflow cannot be started now, the reconciler does it. */
export async function submit(
  context: Context,
  { hf_token, ...given }: SubmissionBody,
  { caller, headers, log }: Sender,
  earlier?: Submission,
): Promise<{ status: 200 | 201; record: SubmissionRecord }> {
  const request = withProgressLabel(given, earlier?.request);
  const candidate = await admit(context, request, caller);
  if (earlier && isSameModel(earlier.request, request)) candidate.model_repo = earlier.model_repo;
  if (earlier) candidate.gate.stored_by = await storedBy(context, earlier, candidate, caller);
  const fresh = {
    ...candidate,
    sealed_token: hf_token && context.sealToken(hf_token),
    developer_uid: caller.developer_uid,
    idempotency_key: headers['idempotency-key'],
  };
  const { submission, created } = await context.records.submissions.create(fresh, context.settings.max_pending);
  if (![request, given].some((each) => isDeepStrictEqual(submission.request, JSON.parse(JSON.stringify(each))))) {
    const message = `That idempotency key made ${submission.id} from a different request. Use a new key.`;
    throw new HttpError(409, 'idempotency_conflict', message);
  }

  if (!created) return { status: 200, record: await present(context, submission) };
  try {
    return { status: 201, record: await present(context, await start(context, submission, log)) };
  } catch (error) {
    // It is on record and will run, so the answer must not say otherwise.
    log.warn({ submission_id: submission.id }, `${submission.id} is accepted, but: ${messageOf(error)}`);
    const nothingYet = { measurements: [], rated: undefined, waiting: [], aliases: [], pinned: false, used_by: [] };
    const temporal_url = context.temporal.pageOf(submission.id);
    return { status: 201, record: recordOf(submission, { ...nothingYet, temporal_url }) };
  }
}

/** Its next version keeps its name, whatever name that source would be given today. */
function isSameModel(earlier: SubmissionRequest, request: SubmissionRequest): boolean {
  return earlier.model_repo === request.model_repo && earlier.repo_name === request.repo_name;
}

async function start(context: Context, submission: Submission, log: FastifyBaseLogger): Promise<Submission> {
  const { records, temporal } = context;
  const { id } = submission;
  try {
    if (await temporal.startSubmission(submission)) return submission;
  } catch (error) {
    const message = `Temporal did not start the run (${rootMessageOf(error)}). It starts once Temporal and a worker are up.`;
    log.warn({ submission_id: id }, `${id}: ${message}`);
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
