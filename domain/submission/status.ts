// Runs inside workflows: a change here can alter what they schedule, and must still replay.
import { CHILD_KINDS } from '../measurement/kinds.js';

export const STATUSES = ['pending', 'deployed', 'inactive', 'failed', 'cancelled', 'torndown'] as const;
export type Status = (typeof STATUSES)[number];

export const OPEN_STATUSES = ['pending', 'deployed', 'inactive'] as const;
export type OpenStatus = (typeof OPEN_STATUSES)[number];

/** The stages that lead to `deployed`. */
export const PIPELINE_STAGES = ['inspect', 'convert', 'template', 'deploy', 'verify', 'latency_check'] as const;
export const STAGES = [...PIPELINE_STAGES, ...CHILD_KINDS] as const;
export type Stage = (typeof STAGES)[number];

export const STAGE_OUTCOMES = ['done', 'cached', 'skipped', 'failed', 'cancelled'] as const;
export type StageOutcome = (typeof STAGE_OUTCOMES)[number];

const NEXT: Record<Status, readonly Status[]> = {
  pending: ['deployed', 'inactive', 'failed', 'cancelled', 'torndown'],
  deployed: ['inactive', 'failed', 'cancelled', 'torndown'],
  inactive: ['pending', 'deployed', 'failed', 'cancelled', 'torndown'],
  failed: [],
  cancelled: [],
  torndown: [],
};

/** An open submission has a running workflow. The others hold nothing and never change. */
export function isOpen(status: Status): status is OpenStatus {
  return NEXT[status].length > 0;
}

export function canMove(from: Status, to: Status): boolean {
  return NEXT[from].includes(to);
}

/** Whether a pending model has been verified, so that only its latency check is left. */
export function canPreview(run: {
  status: Status;
  deployment: number;
  stages: { name: Stage; deployment: number; outcome: StageOutcome | null }[];
}): boolean {
  const verify = run.stages.find(({ name, deployment }) => name === 'verify' && deployment === run.deployment);
  return run.status === 'pending' && (verify?.outcome === 'done' || verify?.outcome === 'skipped');
}
