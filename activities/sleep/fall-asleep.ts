import type { SignalPayload } from '../../domain/submission/signals.js';
import { removeHeld } from '../submission/clean-up.js';
import { drain } from '../submission/drain.js';
import type { Attempt } from '../support/attempt.js';
import type { Services } from '../support/services.js';
import type { ServicePhase } from '../workload/service.js';

export interface FallAsleep extends ServicePhase, Pick<SignalPayload, 'reason' | 'request_id'> {
  actor: string;
  /** Slipway asked, and needs no answer. */
  automatic: boolean;
  /** Tells this request from every other. */
  key: string;
}

/** Answers the signal `sleep`. It cuts no request off: if one outlasts the drain, the model stays awake. */
export async function fallAsleep(services: Services, at: FallAsleep, attempt: Attempt): Promise<{ asleep: boolean }> {
  const { records, settings } = services;
  const { submission_id: id, lease, actor, reason, request_id, automatic, key } = at;
  const answer = async (
    outcome: 'applied' | 'unchanged' | 'dropped',
    message: string,
  ): Promise<{ asleep: boolean }> => {
    const event = {
      type: 'signal',
      source: 'slipway',
      signal: 'sleep',
      key,
      actor,
      request_id,
      outcome,
      message,
    } as const;
    if (!automatic) await records.phases.log(at, event);
    return { asleep: outcome !== 'dropped' };
  };

  const why = automatic && reason ? reason : `${actor} asked for it${reason ? `: ${reason}` : ''}`;
  const begun = await records.sleepers.beginFalling(at, why, settings.sleep.aliases);
  if (begun === 'asleep') return answer('unchanged', 'It is asleep.');
  if (begun !== 'falling') return answer('dropped', `Cannot sleep: ${begun.why}.`);

  const [service] = await records.holds.find({ kind: 'service', holder: id, lease });
  if (service) {
    const isRunning = (await services.runtime.observe(service)).state === 'running';
    if (!(await drain(services, id, attempt)) && isRunning && !(await records.revocations.isRevoked(service))) {
      await records.sleepers.stayAwake(at);
      return answer(
        'dropped',
        `Cannot sleep: a request outlasted ${settings.gateway.drain_timeout} s (gateway.drain_timeout).`,
      );
    }
    await removeHeld(services, service);
  }
  await records.sleepers.endFalling(at);
  return answer('applied', 'It is asleep, and its next request wakes it.');
}
