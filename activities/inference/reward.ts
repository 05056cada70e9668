import { Refusal } from '../../domain/support/errors.js';
import { whyCannotRank } from '../../domain/inference/reward.js';
import type { Phase } from '../../domain/submission/run.js';
import { saved, type Submission } from '../../domain/submission/stored.js';
import type { ServedModel } from '../../inference/served.js';
import type { Attempt } from '../support/attempt.js';
import { info } from '../support/log-lines.js';
import { untilServing, type Running } from '../workload/service.js';
import type { Services } from '../support/services.js';

export interface Reward {
  served: NonNullable<ServedModel['reward']>;
  engine: Running;
}

const POLL_MS = 200;

/** Puts the submission's reward model in use, for as long as it has a service. It waits for one that is on its way. */
export async function useRewardModel(
  { records }: Services,
  at: Phase,
  { gate: { reward_model: id } }: Submission,
  attempt: Attempt,
): Promise<void> {
  if (id === undefined) return;
  for (let polls = 0; ; polls++) {
    const isInUse = await records.phases.use(at, id);
    const reward = await records.submissions.get(id);
    if (!reward) throw deleted(id);
    const { inspected, status, status_reason } = reward;
    const unfit = inspected && whyCannotRank(inspected.model, inspected.reward_score);
    if (unfit) throw new Refusal(`${id} cannot be its reward model: ${unfit}.`);
    if (isInUse) return;
    if (status !== 'pending' && status !== 'deployed') {
      throw new Refusal(`Its reward model ${id} is ${status}: ${status_reason}`);
    }
    if (polls === 0) await records.phases.log(at, info('deploy', 'reward', `Waiting for its reward model, ${id}`));
    await attempt.sleep(POLL_MS);
  }
}

/** For a measurement, which must take the path that users' requests take. It waits until that engine answers. */
export async function rewardModelOf(
  services: Services,
  { gate: { reward_model: id } }: Submission,
  attempt: Attempt,
): Promise<Reward | undefined> {
  if (id === undefined) return undefined;
  const reward = await services.records.submissions.get(id);
  if (!reward) throw deleted(id);
  if (reward.status !== 'deployed') throw new Refusal(`Its reward model ${id} is ${reward.status}. Redeploy that.`);
  const engine = await untilServing(services, reward, attempt);
  return { served: { id, ...saved(reward, 'inspected'), service: engine.ref }, engine };
}

function deleted(id: string): Refusal {
  return new Refusal(`Its reward model ${id} has been deleted. Resubmit it with another.`);
}
