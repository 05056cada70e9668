import type { Records } from '../../adapters/records/index.js';
import type { Finding } from '../../domain/rollout/api.js';
import { findingsOf, type Arm } from '../../domain/rollout/evidence.js';
import { emptyTally, sumOfTallies, type StoredRollout } from '../../domain/rollout/stored.js';

const USUAL_FEEDBACK = { pieces: 20, withinMs: 7 * 86_400_000 };

/** Of the step under way. There is none while the gates are checked. */
export async function evidenceOf({ rollouts, feedback }: Records, rollout: StoredRollout): Promise<Finding[]> {
  const { rollout_id, number, step, weight, plan, candidate, incumbent, created_at } = rollout;
  if (step === 0) return [];
  const ids = [candidate, incumbent];
  const tallies = await rollouts.tallies(rollout_id);
  const scores = await feedback.sums(ids, { rollout: number });
  const since = new Date(Date.parse(created_at) - USUAL_FEEDBACK.withinMs);
  const armOf = (id: string): Arm => {
    // The two are compared over the same time, as long as both get traffic.
    const isIdle = id === incumbent && weight === 100;
    const own = tallies.filter((each) => each.submission_id === id && (isIdle || each.step === step));
    return {
      requests: own.reduce(sumOfTallies, emptyTally()),
      feedback: scores.get(id) ?? { count: 0, sum: 0, squares: 0 },
    };
  };
  const getsFeedback = await feedback.hasAtLeast(USUAL_FEEDBACK.pieces, ids, since);
  return findingsOf({ plan, step, candidate: armOf(candidate), incumbent: armOf(incumbent), getsFeedback });
}
