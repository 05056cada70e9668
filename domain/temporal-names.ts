export const TASK_QUEUE = 'slipway';
export const RECONCILER_SCHEDULE = 'slipway-reconciler';

/** Keyword search attributes, which the namespace must know before a submission starts. */
export const SEARCH_ATTRIBUTES = { status: 'SlipwayStatus', model: 'SlipwayModel' } as const;

/** Names both the workflow and the job that make an artifact. No submission's id or service has this form. */
export function conversionName(artifact: string): string {
  return `convert-${artifact}`;
}

/** How long one run of the reconciler keeps watch. A run for each pass would bury the submissions in Temporal's UI. */
export const RECONCILER_SHIFT_SECONDS = 300;
