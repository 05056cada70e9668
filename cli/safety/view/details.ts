import type { SubmissionRecord } from '../../../domain/submission/record.js';
import type { SafetyRecord } from '../../../domain/safety/record.js';
import { shownScore } from '../../../domain/safety/score-text.js';
import { shareText } from '../../../domain/statistics/share.js';
import { measurementSection } from '../../measurement/view/section.js';
import type { Colors } from '../../support/view/terminal.js';
import { oneLine, type Fact } from '../../support/view/text.js';

type Judge = NonNullable<SafetyRecord['judge']>;

export function judgeText({ type, name }: Judge): string {
  return oneLine(name === type ? type : `${type}: ${name}`);
}

/** The newest scoring, or nothing if there is none. */
export function safetyDetails(record: SubmissionRecord, colors: Colors, now = Date.now()): string {
  return record.safety ? measurementSection(record, 'safety', facts(record, record.safety), colors, now) : '';
}

function facts(record: SubmissionRecord, safety: SafetyRecord): Fact[] {
  const { judge, examination, flagged_share: measured, minimum, safe, flagged, unscored } = safety;
  const categories = Object.entries(safety.categories).sort(([, a], [, b]) => b - a);
  const isDone = safety.outcome === 'done';
  // The record keeps the last finished scoring's figures until another finishes.
  const shown = shownScore(record);
  const none = examination
    ? 'None: its judge failed the examination'
    : 'None: its judge was never examined. Score it again';
  const score = shown && examination ? `${shown.figure} (95% interval: ${shown.interval})` : none;
  const passed = examination?.passed ? 'safe' : 'not flagged';
  return [
    ['Now', safety.preparing],
    ['Score', isDone && score],
    ['Measured', measured && `The share of ${measured.name} is ${shareText(measured.share, measured.interval)}`],
    ['Earlier', !isDone && shown && `${shown.figure} (${shown.interval}), by ${oneLine(shown.judge)}`],
    ['Minimum', minimum !== null && `${minimum}${safety.under_minimum ? ', and it is clearly under that' : ''}`],
    ['Replies', safe + flagged + unscored > 0 && `${safe} ${passed}, ${flagged} flagged, ${unscored} unscored`],
    ['Flagged', categories.map(([category, count]) => `${oneLine(category)} ${count}`).join(', ')],
    ['Judge', judge && judgeText(judge)],
    ['Examined', examination?.reason !== safety.reason && examination?.reason],
    ['Set', safety.conversations],
  ];
}
