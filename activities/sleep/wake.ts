import { Refusal } from '../../domain/support/errors.js';
import { ownerOf, slotFor, untilGranted } from '../capacity/claims.js';
import { bringUpOrReconvert } from '../checkpoint/reconvert.js';
import { rewardModelOf, useRewardModel } from '../inference/reward.js';
import { removeHeld } from '../submission/clean-up.js';
import { whileInUse } from '../submission/repair.js';
import type { Attempt } from '../support/attempt.js';
import type { Services } from '../support/services.js';
import type { ServicePhase } from '../workload/service.js';

/** Gets a slot and starts the engine. The checks that the model passed to be deployed still stand. */
export async function wake(services: Services, at: ServicePhase, attempt: Attempt): Promise<{ awake: boolean }> {
  const { holds, phases, revocations, sleepers } = services.records;
  const { submission_id: holder, lease } = at;
  const ref = { name: (await phases.current(at)).service_name, lease };
  if (await revocations.isRevoked(ref)) {
    await sleepers.crowdOut(at, 'There was no room to wake it.');
    return { awake: false };
  }
  // What is left if Temporal lost the run while it fell asleep. It is listed first, so that a late attempt takes no successor's.
  const left = (await holds.find({ holder })).filter((each) => each.lease !== lease);
  const submission = await sleepers.beginWaking(at);
  if (!submission) return { awake: true };
  for (const service of left.filter(({ kind }) => kind === 'service')) await removeHeld(services, service);
  for (const slot of left.filter(({ kind }) => kind === 'slot')) await holds.release(slot);

  const crowdOut = async (why: string): Promise<{ awake: false }> => {
    await sleepers.crowdOut(at, `There is no room to wake it. ${why}`);
    await revocations.revoke(ref);
    return { awake: false };
  };
  await whileInUse(services, at, attempt, async () => {
    await useRewardModel(services, at, submission, attempt);
    await rewardModelOf(services, submission, attempt);
  });
  try {
    const slot = { kind: 'slot', name: 'deploy', holder, lease } as const;
    const needs = await slotFor(services, submission, submission.replicas);
    await phases.claim(at, slot, { ...ownerOf(submission), stage: 'deploy', purpose: 'wake', needs, processor: null });
    await untilGranted(services, slot, attempt);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return crowdOut(`${error.message}, and those must stay awake.`);
  }
  try {
    await whileInUse(services, at, attempt, () => bringUpOrReconvert(services, submission, at, attempt));
  } catch (error) {
    const seen = await services.runtime.observe(ref);
    if (!(error instanceof Refusal) || seen.state !== 'waiting' || seen.obstacle?.hopeless) throw error;
    await removeHeld(services, { kind: 'service', ...ref, holder });
    return crowdOut(`${error.message} Set capacity to what the cluster has, so that idle models give way.`);
  }
  await sleepers.endWaking(at);
  return { awake: true };
}
