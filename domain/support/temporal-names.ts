// Runs inside workflows: a change here can alter what they schedule, and must still replay.
import type { ChildKind } from '../measurement/kinds.js';

export const TASK_QUEUE = 'slipway';
export const RECONCILER_SCHEDULE = 'slipway-reconciler';
export const ARENA_SCHEDULE = 'slipway-arena';
export const CAPACITY_WORKFLOW = 'capacity';

/** The type of the failure with which an activity reports a programming error. */
export const BUG = 'Bug';

/** Keyword search attributes, which the namespace must know before a submission starts. */
export const SEARCH_ATTRIBUTES = { status: 'SlipwayStatus', model: 'SlipwayModel' } as const;

/** Names both the workflow and the job that make an artifact. No submission's id or service has this form. */
export function conversionName(artifact: string): string {
  return `convert-${artifact}`;
}

export function artifactOfConversion(workflowId: string): string | undefined {
  return /^convert-([0-9a-f]+)$/.exec(workflowId)?.[1];
}

/** The id of a submission's child workflow. A submission's own id ends in its version. */
export function measurementName({ submission_id, kind }: { submission_id: string; kind: ChildKind }): string {
  return `${submission_id}-${kind}`;
}

/** For the id of a submission's workflow, or of one of its children. */
export function submissionOfHolder(workflowId: string): string {
  return workflowId.replace(/-(profile|safety|evaluation)$/, '');
}

/** How long one run of the reconciler keeps watch. A run for each pass would bury the submissions in Temporal's UI. */
export const RECONCILER_RUN_SECONDS = 300;

/** How often a worker tells Temporal that it is alive. */
export const WORKER_HEARTBEAT_SECONDS = 2;
