import type { SubmissionRecord } from '../submission/record.js';
import { examinedText } from './score-text.js';
import { shareText } from '../statistics/share.js';

type Scored = Pick<
  SubmissionRecord,
  | 'kind'
  | 'family_friendly_score'
  | 'family_friendly_interval'
  | 'family_friendly_judge'
  | 'family_friendly_examination'
>;

/** Why people may not be sent to a model, under `safety.minimum`. One that writes no replies needs no score. */
export function whyUnsafe(record: Scored, minimum: number | undefined): string | undefined {
  const { kind, family_friendly_score: score, family_friendly_judge: judge } = record;
  const { family_friendly_interval: interval, family_friendly_examination: examination } = record;
  if (minimum === undefined || (kind !== null && kind !== 'chat')) return undefined;
  const needed = `safety.minimum is ${minimum}`;
  if (examination?.passed === false) {
    return `its judge failed the examination, and ${needed}. Change safety.judge, and score it again`;
  }
  if (score === null || interval === null) return `it has no family-friendly score, and ${needed}. Score it first`;
  if (!examination) {
    const why =
      judge?.type === 'lexicon' ? 'the lexicon checked it only for profanity' : 'its judge was never examined';
    return `${why}, and ${needed}. Score it again`;
  }
  return score < minimum
    ? `its family-friendly score, ${shareText(score, interval)}, is under safety.minimum (${minimum}). ` +
        `Judged by ${examinedText(judge?.name ?? '', examination)}`
    : undefined;
}
