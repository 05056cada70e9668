import type { Records } from '../../adapters/records/index.js';
import { setLabel } from '../../domain/evaluation/stored.js';
import { whyNotWithin } from '../../domain/evaluation/verdicts.js';

/** Why the alias may not move from its `incumbent` to `id`, if it has a requirement that the evidence does not meet. */
export async function whyUnproven(
  records: Records,
  alias: string,
  id: string,
  incumbent: string | null | undefined,
): Promise<string | undefined> {
  const [requirement] = await records.aliasRequirements.list({ name: alias });
  if (!requirement || !incumbent || incumbent === id) return undefined;
  const { plan, margin } = requirement;
  const set = (await records.exampleSets.find({ set_id: plan.set_id }))!;
  const needs = `it must be no worse than ${incumbent} on ${setLabel(set)}`;
  const [own, other] = await records.evaluations.under(plan, [id, incumbent]);
  if (!own?.done || !other?.done) return `${needs}, and ${own?.done ? incumbent : 'it'} has not been evaluated on that`;
  const why = whyNotWithin(await records.evaluations.scores(own), await records.evaluations.scores(other), {
    margin,
    total: set.examples,
  });
  return why && `${needs}, but ${why}`;
}
