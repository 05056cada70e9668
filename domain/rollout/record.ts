import type { Finding, Rollout } from './api.js';
import type { StoredRollout } from './stored.js';

/** `evidence` is that of the step under way. */
export function rolloutOf(
  stored: StoredRollout,
  evidence: Finding[],
  isAllPaused: boolean,
): Omit<Rollout, 'temporal_url'> {
  const { number, plan, purpose, held_seconds, ...shown } = stored;
  const steps = plan.steps.map((weight, at) => {
    const begun = stored.steps[at];
    if (!begun) return { weight, started_at: null, ended_at: null, outcome: null, evidence: [] };
    return begun.outcome ? begun : { ...begun, evidence };
  });
  if (stored.status !== 'running' || stored.step === 0) return { ...shown, steps };
  const open = evidence.filter(({ verdict }) => verdict === 'undecided').map(({ metric }) => metric);
  const reason = isAllPaused
    ? 'It waits for `slipway resume`'
    : open.length > 0
      ? `It waits for more evidence on ${new Intl.ListFormat('en-GB').format(open)}`
      : held_seconds < plan.min_hold
        ? `It holds each step for at least ${plan.min_hold} s`
        : 'It waits for a worker to act on the evidence';
  return { ...shown, steps, reason };
}
