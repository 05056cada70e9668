import type { Records } from '../../adapters/records/index.js';
import type { Finding } from '../../domain/rollout/api.js';
import { baselineStep, findingsOf, type Arm } from '../../domain/rollout/evidence.js';
import type { StoredRollout } from '../../domain/rollout/stored.js';

/** Of the step under way. There is none while the gates are checked. */
export async function evidenceOf({ rollouts, feedback }: Records, rollout: StoredRollout): Promise<Finding[]> {
  const { rollout_id, number, step, steps, plan } = rollout;
  if (step === 0) return [];
  const armOf = async (submission_id: string, inStep: number): Promise<Arm> => ({
    requests: await rollouts.tallies({ rollout_id, step: inStep, submission_id }),
    feedback: await feedback.inRollout(submission_id, number),
  });
  const candidate = await armOf(rollout.candidate, step);
  const incumbent = await armOf(rollout.incumbent, baselineStep(plan, step));
  return findingsOf({
    before: steps[step - 2]?.evidence,
    plan,
    step,
    candidate,
    incumbent,
    seconds: (Date.now() - Date.parse(steps[0]!.started_at!)) / 1000,
  });
}
