import type { Records } from '../../adapters/records/index.js';
import type { AliasMove } from '../../domain/inference/alias.js';
import { setLabel } from '../../domain/evaluation/stored.js';
import { whyNotWithin } from '../../domain/evaluation/verdicts.js';

/** Why the alias may not move to `id` after its `last` move, if it has a requirement that the evidence does not meet. */
export async function whyUnproven(
  records: Records,
  alias: string,
  id: string,
  last: AliasMove | undefined,
): Promise<string | undefined> {
  const [requirement] = await records.aliasRequirements.list({ name: alias });
  // Removing an alias does not lower its bar.
  const incumbent = last?.submission_id ?? last?.previous;
  if (!requirement || !incumbent || incumbent === id) return undefined;
  const { plan, margin } = requirement;
  const set = (await records.exampleSets.find({ set_id: plan.set_id }))!;
  const needs = `it must be no worse than ${incumbent} on ${setLabel(set)}`;
  const [own, other] = await records.evaluations.under(plan, [id, incumbent]);
  if (!own?.done || !other?.done) return `${needs}, and ${own?.done ? incumbent : 'it'} has not been evaluated on that`;
  const unlucky = await records.evaluations.countPassingFailures(other);
  if (unlucky > 0)
    return `${needs}, and ${unlucky} of ${incumbent}'s requests failed, which would lower the bar. Evaluate it again`;
  const why = whyNotWithin(await records.evaluations.scores(own), await records.evaluations.scores(other), {
    margin,
    total: set.examples,
  });
  return why && `${needs}, but ${why}`;
}
