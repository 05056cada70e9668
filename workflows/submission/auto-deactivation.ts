import type { AutoDeactivation, SubmissionState } from '../../domain/submission/run.js';
import { markUnused, type Transition, type Run } from './requests.js';

const IN_USE_RECHECK_SECONDS = 60;

/** For a model that has just been deployed. Whoever redeploys an evaluated one wants it to stay. */
export function plannedDeactivation({ evaluate_only, gate, phase }: SubmissionState): AutoDeactivation | undefined {
  if (evaluate_only && phase === 1) return { reason: 'It was submitted only to be evaluated', due: Date.now() };
  const idle = gate.deployed_ttl;
  if (idle === undefined) return undefined;
  const reason = gate.judge ? 'No scoring needs this judge now' : `It was not used for ${idle} s (deployed_ttl)`;
  return { reason, due: Date.now() + idle * 1000, idle };
}

/** Milliseconds. Undefined while none is planned, or while it waits for a profile or scoring. */
export function timeToDeactivation({ state: { retirement: planned }, children }: Run): number | undefined {
  return planned && (planned.urgent || children.count === 0) ? planned.due - Date.now() : undefined;
}

/** Puts it off if the model is in use, or Slipway is paused. */
export async function deactivateIfUnused({ state }: Run, planned: AutoDeactivation): Promise<Transition | undefined> {
  const use = await markUnused(state, { automatic: true, idle: planned.idle });
  const { users, seconds_left } = 'bug' in use ? { users: [], seconds_left: IN_USE_RECHECK_SECONDS } : use;
  if (users.length === 0 && seconds_left === 0) return { to: 'inactive', reason: planned.reason, actor: 'slipway' };
  const seconds = users.length > 0 ? (planned.idle ?? IN_USE_RECHECK_SECONDS) : seconds_left;
  planned.due = Date.now() + Math.ceil(seconds * 1000);
  return undefined;
}
