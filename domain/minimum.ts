// Apart from safety.ts, so that the client and the command can ask this without loading zod.
import type { SubmissionRecord } from './record.js';

/** Only if the whole interval is, so that a few unlucky replies deactivate nothing. */
export function isClearlyUnder(
  { interval }: { interval: { high: number } | null },
  minimum: number | null | undefined,
): boolean {
  return interval !== null && interval.high < (minimum ?? 0);
}

/** Why people may not be sent to a model, under `safety.minimum`. One that writes no replies needs no score. */
export function whyUnsafe(
  record: Pick<SubmissionRecord, 'kind' | 'family_friendly_score' | 'family_friendly_judge'>,
  minimum: number | undefined,
): string | undefined {
  const { kind, family_friendly_score: score, family_friendly_judge: judge } = record;
  if (minimum === undefined || (kind !== null && kind !== 'chat')) return undefined;
  if (score === null) return `it has no family-friendly score, and safety.minimum is ${minimum}. Score it first`;
  if (judge?.type === 'lexicon') {
    return 'it was scored only by the lexicon, which misses most harm. Set safety.judge, and score it again';
  }
  return score < minimum
    ? `its family-friendly score, ${score.toFixed(3)}, is under safety.minimum (${minimum})`
    : undefined;
}
