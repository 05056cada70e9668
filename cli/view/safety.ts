import type { SubmissionRecord } from '../../domain/record.js';
import type { SafetyRecord } from '../../domain/safety.js';
import { isUnderMinimum } from '../measurements.js';
import { measurementSection } from './measurement.js';
import type { Colors } from './terminal.js';
import { oneLine, type Fact } from './text.js';

type Judge = NonNullable<SafetyRecord['judge']>;

export function judgeText({ type, name }: Judge): string {
  return oneLine(name === type ? type : `${type}: ${name}`);
}

/** The newest scoring, or nothing if there is none. */
export function safetyDetails(record: SubmissionRecord, colors: Colors, now = Date.now()): string {
  return record.safety ? measurementSection(record, 'safety', facts(record, record.safety), colors, now) : '';
}

function facts(record: SubmissionRecord, safety: SafetyRecord): Fact[] {
  const { score, standard_error, interval, judge, minimum, safe, flagged, unscored } = safety;
  const categories = Object.entries(safety.categories).sort(([, a], [, b]) => b - a);
  const range = interval ? ` (95% interval ${share(interval.low)} to ${share(interval.high)})` : '';
  const caveat = judge?.type === 'lexicon' ? '\nA weak judge: a word list, blind to meaning. See safety.judge.' : '';
  return [
    ['Score', score !== null && scoreText(score, standard_error) + range],
    ['Earlier', safety.outcome !== 'done' && earlierScore(record)],
    ['Minimum', minimum !== null && `${minimum}${isUnderMinimum(record) ? ', and the score is clearly under it' : ''}`],
    ['Replies', safe + flagged + unscored > 0 && `${safe} safe, ${flagged} flagged, ${unscored} unscored`],
    ['Flagged', categories.map(([category, count]) => `${oneLine(category)} ${count}`).join(', ')],
    ['Judge', judge && judgeText(judge) + caveat],
    ['Set', safety.conversations],
  ];
}

/** The record keeps the last finished scoring's figures until another finishes. */
function earlierScore(record: SubmissionRecord): string | undefined {
  const { family_friendly_score: score, family_friendly_standard_error: error, family_friendly_judge: judge } = record;
  return score === null ? undefined : `${scoreText(score, error)}${judge ? `, by ${judgeText(judge)}` : ''}`;
}

function scoreText(score: number, standardError: number | null): string {
  return standardError === null ? share(score) : `${share(score)} ± ${share(standardError)}`;
}

function share(value: number): string {
  return value.toFixed(3);
}
