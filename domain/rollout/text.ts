import type { Finding, Rollout } from './api.js';
import { isRollingOut } from './status.js';

export const VERDICT_WORDS: Record<Finding['verdict'], string> = {
  within: 'within the margin',
  worse: 'worse',
  undecided: 'cannot tell yet',
  not_measured: 'not measured',
};

export function statusText(rollout: Pick<Rollout, 'status' | 'step' | 'weight'>): string {
  const { status, step, weight } = rollout;
  if (!isRollingOut(rollout)) return status.replace('_', ' ');
  return `${status} at ${step === 0 ? 'the gates' : `${weight}%`}`;
}

/** Who gets the traffic, and why. */
export function standingText(rollout: Omit<Rollout, 'steps' | 'temporal_url'>): string {
  const { status, alias, candidate, incumbent, reason } = rollout;
  const why = reason.replace(/\.?$/, '.');
  if (status === 'promoted') return `${candidate} was promoted to ${alias}. ${why}`;
  if (status === 'rolled_back') return `${candidate} was rolled back, and ${alias} stayed with ${incumbent}. ${why}`;
  return `The rollout of ${candidate} to ${alias} is ${statusText(rollout)}. ${why}`;
}
