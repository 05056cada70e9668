import type { Records } from '../../adapters/records/index.js';
import type { Caller } from '../../domain/access/keys.js';
import type { EvaluationRequest } from '../../domain/evaluation/api.js';
import { needsExpected, type Scorer } from '../../domain/evaluation/scorer.js';
import type { EvaluationPlan, StoredSet } from '../../domain/evaluation/stored.js';
import { whyCannotRank } from '../../domain/inference/reward.js';
import type { SettingsFile } from '../../domain/settings/file.js';
import { Refusal } from '../../domain/support/errors.js';

interface Authority {
  settings: Pick<SettingsFile, 'evaluation'>;
  records: Records;
}

/** By `NAME`, `NAME@VERSION` or `OWNER/NAME`. Only an admin finds another's, and nobody else learns that it is there. */
export async function findSet({ exampleSets }: Records, reference: string, caller: Caller): Promise<StoredSet> {
  const [, owner = caller.developer_uid, name = '', version] = /^(?:([^/]+)\/)?(.*?)(?:@v?(\d{1,9}))?$/s.exec(
    reference,
  )!;
  const maySee = caller.role === 'admin' || owner === caller.developer_uid;
  const set =
    maySee && (await exampleSets.find({ developer_uid: owner, name, ...(version && { version: Number(version) }) }));
  if (set) return set;
  throw new Refusal(
    `There is no set of examples ${JSON.stringify(reference)}. \`slipway examples list\` shows them, and \`slipway examples add\` makes one.`,
  );
}

/** Fixes the set's version, the scorer and its model, so that every model is measured alike. */
export async function planOf(context: Authority, request: EvaluationRequest, caller: Caller): Promise<EvaluationPlan> {
  const { temperature = 0, max_tokens } = request;
  const set = await findSet(context.records, request.on, caller);
  const scorer = request.scorer ?? (set.scorer && { type: set.scorer });
  if (!scorer) {
    throw new Refusal(
      `${set.name} has no expected answers. Name their column with --expected-column, or choose a scorer that needs none, such as judge or reward.`,
    );
  }
  if (needsExpected(scorer) && set.line_without_answer !== null) {
    throw new Refusal(
      `The scorer ${scorer.type} needs an expected answer, and line ${set.line_without_answer} of ${set.name} has none.`,
    );
  }
  return { set_id: set.set_id, scorer: await resolved(context, scorer), temperature, max_tokens };
}

/** The submission that an alias leads to, or else the name as it is. */
export async function idOfModel({ aliases }: Records, name: string): Promise<string> {
  return (await aliases.last(name))?.submission_id ?? name;
}

async function resolved({ records, settings }: Authority, scorer: Scorer): Promise<Scorer> {
  const { service, type } = scorer;
  const services = Object.keys(settings.evaluation.scorers);
  if (service !== undefined && !services.includes(service)) {
    throw new Refusal(`The operator's evaluation.scorers has no ${service}. It has ${services.join(', ') || 'none'}.`);
  }
  if (scorer.model === undefined) return scorer;
  const model = await idOfModel(records, scorer.model);
  const { status, inspected } = (await records.submissions.get(model)) ?? {};
  const refuse = (why: string): Refusal => new Refusal(`${model} cannot be the scorer's model: ${why}.`);
  if (status !== 'deployed' || !inspected)
    throw refuse(status ? `it is ${status}` : 'there is no such submission or alias');
  const why =
    type === 'reward'
      ? whyCannotRank(inspected.model, inspected.reward_score)
      : inspected.model.scoring && 'it writes no replies';
  if (why) throw refuse(why);
  return { ...scorer, model };
}
