import { createHash, randomUUID } from 'node:crypto';
import type { NewSubmission } from '../../adapters/records/submission/submissions.js';
import { idOfModel, planOf } from '../../application/evaluation/plans.js';
import { startRun } from '../../application/submission/start.js';
import type { ComparisonRequest } from '../../domain/evaluation/comparison.js';
import type { StoredComparison } from '../../domain/evaluation/stored.js';
import type { Submission } from '../../domain/submission/stored.js';
import { messageOf, Refusal } from '../../domain/support/errors.js';
import { newSubmissionOf, type Sender } from '../submission/submitting.js';
import { findSubmission, type Context } from '../support/context.js';

/** Checks all of the request, and only then submits what is new. With an idempotency key it is safe to repeat. */
export async function startComparison(
  context: Context,
  request: ComparisonRequest,
  sender: Sender,
): Promise<StoredComparison> {
  const { records, temporal, settings } = context;
  const { developer_uid, role } = sender.caller;
  const key = sender.headers['idempotency-key'] ?? randomUUID();
  const comparison_id = `compare-${createHash('sha256').update(`${developer_uid} ${key}`).digest('hex').slice(0, 10)}`;
  const earlier = await records.comparisons.get(comparison_id);
  if (earlier) return earlier;

  const plan = await planOf(context, request, sender.caller);
  const asked = [...(request.baseline === undefined ? [] : [request.baseline]), ...request.models];
  const checked: (Submission | NewSubmission)[] = [];
  for (const [at, each] of asked.entries()) {
    if (typeof each === 'string') checked.push(await findChatModel(context, each));
    else {
      // The operator's minimum needs every model scored.
      const body = {
        ...each,
        skip_profile: true,
        ...(settings.safety.minimum === undefined && { skip_scoring: true }),
      };
      if (body.evaluate_only) throw new Refusal('A comparison deactivates its losers itself. Leave evaluate_only out.');
      checked.push(await newSubmissionOf(context, body, sender.caller, `${comparison_id}:${at}`));
    }
  }
  const distinct = new Set(checked.map((each, at) => ('id' in each ? each.id : at)));
  if (asked.length > 1 && distinct.size === 1)
    throw new Refusal(`Those are all ${[...distinct].join()}. Give another model to compare it with.`);

  const { comparison, made } = await records.comparisons.createWithModels(
    comparison_id,
    checked.map((each) => ('id' in each ? each.id : each)),
    settings.max_pending,
    (ids) => ({
      comparison_id,
      developer_uid,
      plan,
      models: [...new Set(ids)],
      baseline: request.baseline === undefined ? null : ids[0]!,
      manages: ids.filter((_, at) => role === 'admin' || checked[at]!.developer_uid === developer_uid),
      borrowed: Object.fromEntries(ids.filter((_, at) => !('id' in checked[at]!)).map((id) => [id, 0])),
      created_at: new Date().toISOString(),
      status: 'running',
      has_begun: false,
      result: null,
      reason: null,
    }),
  );
  // It is all on record, so the reconciler starts what this cannot.
  const warn = (error: unknown): void => sender.log.warn(`${comparison_id} is accepted, but: ${messageOf(error)}`);
  for (const submission of made) await startRun(context, submission).catch(warn);
  await temporal.startComparison(comparison_id).catch(warn);
  return comparison;
}

async function findChatModel(context: Context, name: string): Promise<Submission> {
  const submission = await findSubmission(context, await idOfModel(context.records, name));
  const model = submission.inspected?.model;
  if (model?.scoring) throw new Refusal(`${submission.id} is a ${model.kind} model, which writes no replies to score.`);
  return submission;
}
