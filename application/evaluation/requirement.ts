import type { Records } from '../../adapters/records/index.js';
import type { AliasMove } from '../../domain/inference/alias.js';
import { setLabel, type Evaluation } from '../../domain/evaluation/stored.js';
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
  const why = await whyNotAsGood(records, own, other, { margin });
  return why && `${needs}, but ${why}`;
}

/** Why `own` is not shown to be within `margin` of `other`, at 95% over so many `tries`. Undefined if it is. */
export async function whyNotAsGood(
  { evaluations }: Records,
  own: Evaluation,
  other: Evaluation,
  bound: { margin: number; tries?: number },
): Promise<string | undefined> {
  const unlucky = await evaluations.countPassingFailures(other);
  if (unlucky > 0)
    return `${unlucky} of ${other.submission_id}'s requests failed, which would lower the bar. Evaluate it again`;
  const total = own.set.examples;
  return whyNotWithin(await evaluations.scores(own), await evaluations.scores(other), { ...bound, total });
}
