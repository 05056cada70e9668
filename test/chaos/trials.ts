import type { SubmissionRecord } from '../../client/api.js';
import type { Ending, Ledger } from './ledger.js';
import { ALIAS } from './releaser.js';
import type { Site } from './site.js';

/** Why a rollout may end short, and the user's act that makes each reason true. */
const REASONS: [RegExp, Ending][] = [
  [/Aborted by/, 'abort'],
  [/was cancelled/, 'Cancel'],
  [/ended early/, 'Terminate'],
];

/** Each has ended as its user let it, and has left only its winner deployed. */
export async function faultsInComparisons({ api }: Site, ledger: Ledger, records: SubmissionRecord[]) {
  const faults: string[] = [];
  const all = await api.listComparisons();
  // The list has only the newest.
  for (const { id } of ledger.comparisons)
    if (!all.some((each) => each.comparison_id === id)) all.push(await api.comparison(id));
  for (const { comparison_id, status, recommended, recommendation, models } of all) {
    const ending = ledger.comparisons.find(({ id }) => id === comparison_id)?.endings[0];
    if (status !== 'done' && status !== { cancel: 'cancelled', Terminate: 'failed' }[ending as string])
      faults.push(`${comparison_id} is ${status} (${recommendation})`);
    for (const { submission_id: id } of records.filter((each) => each.status === 'deployed'))
      if (models.includes(id) && id !== recommended) faults.push(`${comparison_id} has left ${id} deployed`);
  }
  return faults;
}

/** Each has ended for a cause, and has moved the alias once if it was promoted, and otherwise never. */
export async function faultsInRollouts({ api }: Site, { rollouts, faults: dealt }: Ledger) {
  if (rollouts.length === 0) return [];
  const faults: string[] = [];
  const moves = await api.aliasHistory(ALIAS);
  for (const { id, endings } of rollouts) {
    const { status, reason, candidate } = await api.rollout(id);
    const moved = moves.filter(({ submission_id }) => submission_id === candidate).length;
    if (moved !== Number(status === 'promoted')) faults.push(`${id} is ${status}, and moved the alias ${moved} times`);
    const wasHit = dealt.some(({ name }) => name === candidate.replace('_', '-'));
    // Any fault can make a candidate truly worse.
    const hasCause =
      /is worse/.test(reason) ||
      (wasHit && /is unhealthy/.test(reason)) ||
      REASONS.some(([says, act]) => says.test(reason) && endings.includes(act));
    if (status !== 'promoted' && (status !== 'rolled_back' || !hasCause)) faults.push(`${id} is ${status}: ${reason}`);
  }
  return faults;
}
