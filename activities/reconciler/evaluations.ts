import { endComparison } from '../evaluation/comparison-end.js';
import type { Survey } from './survey.js';

export async function compareComparisons({ services, stateOf, actions }: Survey): Promise<void> {
  for (const { comparison_id } of await services.records.comparisons.list({ status: 'running' }, 1000)) {
    const state = await stateOf(comparison_id);
    if (state === 'running') continue;
    const end = { comparison_id, status: 'failed', reason: 'Its workflow ended early in Temporal' } as const;
    actions.push(
      state === 'missing'
        ? { what: `start ${comparison_id}`, run: () => services.temporal.startComparison(comparison_id) }
        : { what: `end ${comparison_id}`, run: () => endComparison(services, end) },
    );
  }
}

/** A trial of a quantization lasts as long as the submission that it is for is pending, by when that holds the artifact. */
export async function compareTrials({ services: { records, temporal }, open, actions }: Survey): Promise<void> {
  for (const { id, gate } of await records.submissions.openWithLabel('trial_for')) {
    // One that began after the survey is left to the next.
    if (!gate.trial_for || !open.has(id) || open.get(gate.trial_for)?.status === 'pending') continue;
    const payload = { actor: 'reconciler', reason: `${gate.trial_for} has no more need of it` };
    actions.push({ what: `tear ${id} down`, run: async () => void (await temporal.signal(id, 'teardown', payload)) });
  }
}
