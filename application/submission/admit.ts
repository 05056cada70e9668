import type { Records } from '../../adapters/records/index.js';
import type { Settings } from '../../adapters/settings/load.js';
import { refuseUnlessAllowed } from '../../domain/access/allowed-sources.js';
import { OPERATOR, type Caller } from '../../domain/access/keys.js';
import { refuseUnserved } from '../../domain/artifact/quantization.js';
import { parseSourceRef, repoNameOf } from '../../domain/checkpoint/source.js';
import { whyCannotRank } from '../../domain/inference/reward.js';
import { gateOf } from '../../domain/submission/gate.js';
import type { SubmissionRequest } from '../../domain/submission/request.js';
import type { DryRunInput } from '../../domain/submission/run.js';
import { Forbidden, InvalidInput, messageOf, Refusal } from '../../domain/support/errors.js';
import { idOfModel, planOf } from '../evaluation/plans.js';
import { allowedSourcesOf } from '../upload/access.js';

interface Authority {
  settings: Settings;
  records: Records;
}

/** Puts a request under the operator's settings as they are now. */
export async function admit(context: Authority, request: SubmissionRequest, caller: Caller): Promise<DryRunInput> {
  const { settings } = context;
  const source = parseSourceRef(request.model_repo);
  const allowed_sources = await allowedSourcesOf(context, request, caller);
  try {
    if (allowed_sources) refuseUnlessAllowed(source, allowed_sources);
    if (allowed_sources && request.base_model) refuseUnlessAllowed(parseSourceRef(request.base_model), allowed_sources);
  } catch (error) {
    throw new Forbidden(messageOf(error));
  }
  if (request.skip_scoring && settings.safety.minimum !== undefined) {
    const message = `cannot be used: the operator asks for a score of ${settings.safety.minimum} (safety.minimum). Leave it out.`;
    throw new InvalidInput('The request', [{ key: 'skip_scoring', message }]);
  }
  const gate = gateOf(settings, allowed_sources, request.hardware);
  refuseUnserved({ request, gate });
  if ((request.generation_params?.best_of ?? 1) > 1) gate.reward_model = await rewardModelFor(context, request);
  const evaluations = await Promise.all([
    ...settings.evaluation.on_deploy.map((on) =>
      planOf(context, { on }, OPERATOR).catch((error: unknown) => {
        throw error instanceof Refusal
          ? new Refusal(`The operator's evaluation.on_deploy cannot be kept: ${error.message}`)
          : error;
      }),
    ),
    ...(request.evaluate_on ?? []).map((each) => planOf(context, each, caller)),
  ]);
  if (evaluations.length > 0) gate.evaluations = evaluations;
  return { model_repo: repoNameOf(source, request.repo_name), request, gate };
}

/** It is fixed now, so that the replies which were checked and scored are those that users get. */
async function rewardModelFor(
  { settings, records }: Authority,
  { reward_model = 'default' }: SubmissionRequest,
): Promise<string> {
  const refuse = (message: string): InvalidInput => new InvalidInput('The request', [{ key: 'reward_model', message }]);
  const name = reward_model.toLowerCase() === 'default' ? settings.reward_model : reward_model;
  if (!name)
    throw refuse(
      'is needed when best_of is above 1, and the settings name no default. Give the id of a deployed reward model.',
    );
  const id = await idOfModel(records, name);
  const reward = await records.submissions.get(id);
  if (!reward) throw refuse(`there is no submission or alias ${JSON.stringify(name)}.`);
  const { status, inspected } = reward;
  if (status !== 'deployed' && status !== 'pending') throw refuse(`${id} is ${status}, and must be deployed.`);
  const unfit = inspected && whyCannotRank(inspected.model, inspected.reward_score);
  if (unfit) throw refuse(`${id} cannot pick a reply: ${unfit}.`);
  return id;
}
