import type { SubmissionRecord } from './record.js';

/** Whether nothing more will come of a submission's stages, profile and scoring. */
export function isSettled({ status, profile, safety, evaluate_only, deployment }: SubmissionRecord): boolean {
  if (status !== 'deployed') return status !== 'pending';
  if (profile?.outcome === null || safety?.outcome === null) return false;
  const aboutToGo = (evaluate_only && deployment === 1) || safety?.under_minimum;
  return !aboutToGo;
}
