export const TASK_QUEUE = 'slipway';
export const RECONCILER_SCHEDULE = 'slipway-reconciler';

/** Keyword search attributes, which the namespace must know before a submission starts. */
export const SEARCH_ATTRIBUTES = { status: 'SlipwayStatus', model: 'SlipwayModel' } as const;

/** Names both the workflow and the job that make an artifact. No submission's id or service has this form. */
export function conversionName(artifact: string): string {
  return `convert-${artifact}`;
}
