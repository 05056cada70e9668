/** What is measured once a model is deployed, each by a child workflow. */
export const MEASUREMENTS = ['profile', 'safety'] as const;
export type Measurement = (typeof MEASUREMENTS)[number];

export const MEASUREMENT_OUTCOMES = ['done', 'skipped', 'failed', 'cancelled'] as const;
export type MeasurementOutcome = (typeof MEASUREMENT_OUTCOMES)[number];
