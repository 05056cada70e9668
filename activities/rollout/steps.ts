// A rollout keeps nothing in Temporal. The gateways count its requests in the records, and these read them there.
import { unsafeAmong } from '../../application/arena/entrants.js';
import { evidenceOf } from '../../application/rollout/evidence.js';
import { steer, type Steering } from '../../application/rollout/steer.js';
import type { Finding } from '../../domain/rollout/api.js';
import { verdictOn } from '../../domain/rollout/evidence.js';
import { isRollingOut } from '../../domain/rollout/status.js';
import type { StoredRollout } from '../../domain/rollout/stored.js';
import type { Attempt } from '../support/attempt.js';
import type { Services } from '../support/services.js';

export type { Steering };

export interface RolloutRef {
  rollout_id: string;
}

/** The step to hold next. Null once the rollout has ended. */
export interface Progress {
  next: Pick<StoredRollout, 'step' | 'weight'> | null;
}

const POLL_MS = 250;
const SAVE_SECONDS = 2;

export async function steerRollout({ records }: Services, steering: Steering): Promise<{ dropped?: string }> {
  return { dropped: await steer(records, steering) };
}

/** Calls `look` until the rollout has left this step. */
export async function watchStep(
  services: Services,
  { rollout_id, step }: RolloutRef & { step: number },
  attempt: Attempt,
  look: (rollout: StoredRollout, isPaused: boolean) => Promise<unknown>,
): Promise<Progress> {
  const { rollouts, pause } = services.records;
  for (; ; await attempt.sleep(POLL_MS)) {
    const rollout = (await rollouts.get(rollout_id))!;
    if (!isRollingOut(rollout)) return { next: null };
    if (rollout.step !== step) return { next: { step: rollout.step, weight: rollout.weight } };
    const { status, status_reason } = (await services.records.submissions.get(rollout.candidate))!;
    if (status === 'deployed') await look(rollout, rollout.status === 'paused' || (await pause.get()) !== null);
    else await rollBack(services, rollout, `The candidate is ${status}: ${status_reason}`);
  }
}

export function holdStep(services: Services, at: RolloutRef & { step: number }, attempt: Attempt): Promise<Progress> {
  const { records } = services;
  let lookedAt = attempt.seconds();
  let unsaved = 0;
  return watchStep(services, at, attempt, async (rollout, isPaused) => {
    const { plan, step, weight } = rollout;
    if (!isPaused) unsaved += attempt.seconds() - lookedAt;
    lookedAt = attempt.seconds();
    const held_seconds = rollout.held_seconds + unsaved;
    const evidence = await evidenceOf(records, rollout);
    const verdict = verdictOn(evidence);
    const notesOn = (which: Finding['verdict']): string =>
      evidence.flatMap((each) => (each.verdict === which ? each.note : [])).join(' ');

    const unsafe = await whyUnsafeCandidate(services, rollout);
    if (unsafe) return rollBack(services, rollout, `The candidate may not serve: ${unsafe}`, evidence);
    if (verdict === 'worse')
      return rollBack(services, rollout, `It is worse, at ${weight}%. ${notesOn('worse')}`, evidence);
    if (isPaused) return;
    if (verdict === 'passed' && held_seconds >= plan.min_hold) {
      if (step < plan.steps.length) return records.rollouts.advance(rollout, evidence);
      const reason = 'It was shown to be within the margins in every step';
      return records.rollouts.end(rollout, {
        status: 'promoted',
        reason,
        actor: rollout.actor,
        evidence,
        passed: true,
      });
    }
    if (held_seconds > plan.max_hold) {
      const reason = `There was too little evidence after ${plan.max_hold} s at ${weight}% (max_hold). ${notesOn('undecided')} With few users, begin with a larger step.`;
      return rollBack(services, rollout, reason, evidence);
    }
    if (unsaved >= SAVE_SECONDS && (await records.rollouts.save(rollout, { held_seconds }))) unsaved = 0;
  });
}

export async function rollBack(
  { records }: Services,
  rollout: StoredRollout,
  reason: string,
  known?: Finding[],
): Promise<void> {
  const evidence = known ?? (await evidenceOf(records, rollout));
  await records.rollouts.end(rollout, { status: 'rolled_back', reason, actor: 'slipway', evidence });
}

export async function whyUnsafeCandidate(
  services: Services,
  { candidate }: StoredRollout,
): Promise<string | undefined> {
  const why = (await unsafeAmong(services, [candidate])).get(candidate);
  return why && (await services.records.submissions.get(candidate))!.inspected!.model.kind === 'chat' ? why : undefined;
}
