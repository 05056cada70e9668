import type { StoredComparison } from '../../domain/evaluation/stored.js';
import { MEASUREMENTS } from '../../domain/measurement/kinds.js';
import { neverStarted, type Submission } from '../../domain/submission/stored.js';
import type { Attempt } from '../support/attempt.js';
import type { Services } from '../support/services.js';
import type { ComparisonRef } from './comparison.js';

const POLL_MS = 500;

/** Gives back the engines that it borrowed, but for the winner's, and only then records its end. */
export async function endComparison(
  { records, temporal }: Pick<Services, 'records' | 'temporal'>,
  { comparison_id, ...end }: ComparisonRef & Pick<StoredComparison, 'status' | 'reason'>,
): Promise<void> {
  await records.comparisons.update(comparison_id, () => ({ is_ending: true }));
  const comparison = await records.comparisons.get(comparison_id);
  if (comparison?.status !== 'running') return;
  const { plan, models, borrowed, result } = comparison;
  // What another comparison is waiting for stays.
  const others = (await records.comparisons.list({ status: 'running' }, 1000)).filter(
    (each) => each.comparison_id !== comparison_id,
  );
  const unshared = models.filter((id) => !others.some((other) => other.models.includes(id)));
  if (end.status !== 'done') {
    for (const each of await records.evaluations.under(plan, unshared)) {
      if (each)
        await records.evaluations.halt({ evaluation_id: each.evaluation_id }, `${comparison_id} ended: ${end.reason}`);
    }
  }
  for (const id of Object.keys(borrowed).filter((each) => end.status !== 'done' || each !== result?.recommended)) {
    const heir = others.find((other) => other.models.includes(id));
    if (heir && (await handOver(records, heir, id, borrowed[id]!))) continue;
    // A signal to a run that Temporal has not started yet is lost, and the reconciler would then deploy the model.
    const submission = await records.submissions.get(id);
    if (submission && neverStarted(submission)) await temporal.startSubmission(submission);
    // Whichever applies. Signals take effect in order, so these also undo a redeploy that is on its way.
    for (const signal of ['cancel', 'deactivate'] as const) await temporal.signal(id, signal, { actor: comparison_id });
  }
  await records.comparisons.update(comparison_id, () => end);
}

/** Returns false if the heir is ending too, and has no more use for the model. */
async function handOver(
  { comparisons }: Services['records'],
  { comparison_id }: StoredComparison,
  id: string,
  deployment: number,
): Promise<boolean> {
  await comparisons.update(comparison_id, ({ is_ending, borrowed }) =>
    is_ending ? {} : { borrowed: { [id]: deployment, ...borrowed } },
  );
  const heir = await comparisons.get(comparison_id);
  return heir?.is_ending ? heir.result?.recommended === id : heir !== undefined;
}

/** The winner was submitted without a profile or a scoring, so that none was spent on a loser. */
export async function measureWinner(
  { records, temporal, settings }: Services,
  { comparison_id }: ComparisonRef,
  attempt: Attempt,
): Promise<void> {
  const comparison = await records.comparisons.get(comparison_id);
  const id = comparison?.result?.recommended;
  if (!id || !(id in comparison.borrowed)) return;
  const payload = { actor: comparison_id };
  const statusOf = async (): Promise<Submission> => (await records.submissions.get(id))!;
  // It may have given its room to a rival.
  const { status, status_actor, phase } = await statusOf();
  if (status === 'inactive' && status_actor === comparison_id && (await temporal.signal(id, 'redeploy', payload))) {
    while ((await statusOf()).phase === phase) await attempt.sleep(POLL_MS);
  }
  while ((await statusOf()).status === 'pending') await attempt.sleep(POLL_MS);
  const measured = await records.measurements.of([id]);
  for (const kind of MEASUREMENTS.filter(
    (each) => settings[each].enabled && !measured.some((earlier) => earlier.kind === each),
  )) {
    await temporal.signal(id, kind === 'safety' ? 'score' : kind, payload);
  }
}
