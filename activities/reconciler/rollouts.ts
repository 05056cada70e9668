import { steer } from '../../application/rollout/steer.js';
import type { Survey } from './survey.js';

/** A rollout that nothing watches must not keep its traffic. */
export async function compareRollouts({ services: { records, temporal }, stateOf, actions }: Survey): Promise<void> {
  for (const { rollout_id } of await records.rollouts.open()) {
    const state = await stateOf(rollout_id);
    if (state === 'running') continue;
    const abort = {
      rollout_id,
      signal: 'abort',
      actor: 'reconciler',
      reason: 'Its workflow ended early in Temporal',
    } as const;
    actions.push(
      state === 'missing'
        ? { what: `start ${rollout_id}`, run: () => temporal.startRollout(rollout_id) }
        : { what: `roll ${rollout_id} back`, run: () => steer(records, abort) },
    );
  }
}
