import { log } from '../../adapters/log.js';
import type { Records } from '../../adapters/records/index.js';
import { targetsText, whyCannotShare } from '../../domain/inference/targets.js';
import type { RolloutRequest } from '../../domain/rollout/api.js';
import type { StoredRollout } from '../../domain/rollout/stored.js';
import type { SettingsFile } from '../../domain/settings/file.js';
import { Refusal, rootMessageOf } from '../../domain/support/errors.js';

interface Services {
  records: Records;
  settings: Pick<SettingsFile, 'rollout'>;
  temporal: { startRollout(id: string): Promise<void> };
}

/** If the same candidate is being rolled out to the alias already, that rollout is returned. */
export async function startRollout(services: Services, request: RolloutRequest, actor: string): Promise<StoredRollout> {
  const { records, settings, temporal } = services;
  const { alias, submission_id: candidate, reason: purpose = null } = request;
  const refusal = (why: string): Refusal => new Refusal(`${candidate} cannot be rolled out to ${alias}: ${why}.`);

  const { submission_id: incumbent, split } = (await records.aliases.last(alias)) ?? {};
  if (!incumbent) throw refusal('the alias leads nowhere, so there is nothing to compare with. Set it instead');
  if (split) throw refusal(`the alias is split between ${targetsText(split)}. Set it to one model first`);
  if (incumbent === candidate) throw refusal('the alias leads to it already');
  if ((request.incumbent ?? incumbent) !== incumbent) throw refusal(`the alias now leads to ${incumbent}`);
  const models = await records.submissions.many([candidate, incumbent]);
  const lacking = models.find(({ status }) => status !== 'deployed');
  const advice =
    { pending: '. Wait until it is deployed', inactive: '. Redeploy it first' }[lacking?.status as string] ?? '';
  if (lacking) throw refusal(`${lacking.id} is ${lacking.status}${advice}`);
  if (models.length < 2) throw refusal(`${incumbent} has been deleted. Set the alias instead`);
  const unlike = whyCannotShare(models.map(({ id, inspected }) => ({ id, kind: inspected!.model.kind })));
  if (unlike) throw refusal(unlike);
  const [has = 0, needs = 0] = [candidate, incumbent].map((id) => models.find((each) => each.id === id)!.replicas);
  if (has < needs)
    throw refusal(`it has fewer replicas than ${incumbent}, so requests would queue. Scale it to ${needs} first`);

  const {
    steps = settings.rollout.steps,
    min_hold = settings.rollout.min_hold,
    max_hold = settings.rollout.max_hold,
  } = request;
  if (max_hold <= min_hold) throw refusal(`max_hold (${max_hold} s) must be longer than min_hold (${min_hold} s)`);
  const plan = { ...settings.rollout, steps, min_hold, max_hold };
  const rollout = await records.rollouts.create({ alias, incumbent, candidate, plan, actor, purpose });
  if (rollout === 'not_deployed') throw refusal('one of the two models is being taken down');
  if (rollout === 'overtaken') throw refusal('someone has just moved the alias. Look at its history');
  if (rollout.candidate !== candidate)
    throw refusal(`${rollout.candidate} is being rolled out, as ${rollout.rollout_id}. Wait for that, or abort it`);
  await temporal.startRollout(rollout.rollout_id).catch((error: unknown) => {
    log.warn(`The reconciler will start ${rollout.rollout_id}, since Temporal did not: ${rootMessageOf(error)}`);
  });
  return rollout;
}
