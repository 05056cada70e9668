import type { Records } from '../../adapters/records/index.js';
import type { SteerRequest } from '../../domain/rollout/api.js';
import { isRollingOut, type RolloutSignal } from '../../domain/rollout/status.js';
import { statusText } from '../../domain/rollout/text.js';
import { evidenceOf } from './evidence.js';

export interface Steering extends SteerRequest {
  rollout_id: string;
  signal: RolloutSignal;
  actor: string;
}

const LEADS_TO = { pause: 'paused', resume: 'running', promote: 'promoted', abort: 'rolled_back' } as const;
const PAST_TENSES = { pause: 'Paused', resume: 'Resumed', promote: 'Promoted', abort: 'Aborted' };

/** It needs no worker, so that an abort works in any outage but the database's. Returns why it does not apply, if so. */
export async function steer(
  records: Records,
  { rollout_id, signal, actor, seen, ...given }: Steering,
): Promise<string | undefined> {
  const status = LEADS_TO[signal];
  const reason = `${PAST_TENSES[signal]} by ${actor}${given.reason ? `: ${given.reason}` : ''}`;
  for (;;) {
    const rollout = (await records.rollouts.get(rollout_id))!;
    if (rollout.status === status) return undefined;
    if (!isRollingOut(rollout)) return `it has been ${rollout.status.replace('_', ' ')}. ${rollout.reason}`;
    if (seen && (seen.step !== rollout.step || seen.status !== rollout.status))
      return `it has changed since this was asked, and is now ${statusText(rollout)}.`;
    if (signal === 'promote' && rollout.step === 0) return `it has not passed the alias's gates. ${rollout.reason}`;
    if (status === 'paused' || status === 'running') await records.rollouts.save(rollout, { status, reason });
    else await records.rollouts.end(rollout, { status, reason, actor, evidence: await evidenceOf(records, rollout) });
  }
}
