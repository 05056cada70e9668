// Runs inside workflows: a change here can alter what they schedule, and must still replay.

export const ROLLOUT_STATUSES = ['running', 'paused', 'promoted', 'rolled_back'] as const;
export type RolloutStatus = (typeof ROLLOUT_STATUSES)[number];
export const OPEN_ROLLOUT_STATUSES: RolloutStatus[] = ['running', 'paused'];

export const ROLLOUT_SIGNALS = ['pause', 'resume', 'promote', 'abort'] as const;
export type RolloutSignal = (typeof ROLLOUT_SIGNALS)[number];

export function isRollingOut({ status }: { status: RolloutStatus }): boolean {
  return OPEN_ROLLOUT_STATUSES.includes(status);
}
