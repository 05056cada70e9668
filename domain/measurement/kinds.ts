// Runs inside workflows: a change here can alter what they schedule, and must still replay.

/** What is measured once a model is deployed, each by a child workflow. */
export const MEASUREMENTS = ['profile', 'safety'] as const;
export type Measurement = (typeof MEASUREMENTS)[number];

/** With the child that does all of a model's evaluations, whose results are kept apart. */
export const CHILD_KINDS = [...MEASUREMENTS, 'evaluation'] as const;
export type ChildKind = (typeof CHILD_KINDS)[number];

export const MEASUREMENT_OUTCOMES = ['done', 'skipped', 'failed', 'cancelled'] as const;
export type MeasurementOutcome = (typeof MEASUREMENT_OUTCOMES)[number];

export function leavesOut(request: { skip_profile?: boolean; skip_scoring?: boolean }, kind: Measurement): boolean {
  return (kind === 'profile' ? request.skip_profile : request.skip_scoring) ?? false;
}
