import type { SubmissionRecord } from './record.js';

/** Whether nothing more will come of a submission's stages, profile, scoring and evaluations. */
export function isSettled(record: SubmissionRecord): boolean {
  const { status, profile, safety, evaluations = {}, evaluate_only, deployment } = record;
  if (status !== 'deployed') return status !== 'pending';
  if ([profile, safety, ...Object.values(evaluations)].some((each) => each?.outcome === null)) return false;
  const aboutToGo = (evaluate_only && deployment === 1) || safety?.under_minimum;
  return !aboutToGo;
}
