// How the command and the console word a family-friendly score, so that neither shows one without its evidence.
import type { LeaderboardRow } from '../arena/api.js';
import type { ExaminationSummary } from './examination.js';
import { intervalText, percentText } from '../statistics/share.js';

export type Scored = Pick<
  LeaderboardRow,
  'family_friendly_score' | 'family_friendly_interval' | 'family_friendly_judge' | 'family_friendly_examination'
>;

export interface ShownScore {
  /** Such as "100%". */
  figure: string;
  /** Such as "91% to 100%". */
  interval: string;
  /** Who judged, and how far that can be trusted. */
  judge: string;
}

/** Undefined if there is no score. One that 0.1.0 stored had no examination, and says so. */
export function shownScore(row: Scored): ShownScore | undefined {
  const { family_friendly_score: score, family_friendly_interval: interval } = row;
  const { family_friendly_judge: judge, family_friendly_examination: examination } = row;
  if (score === null || interval === null) return undefined;
  const name = judge?.name ?? 'an unrecorded judge';
  if (examination) {
    return {
      figure: percentText(score),
      interval: intervalText(interval),
      judge: examinedText(name, examination),
    };
  }
  if (judge?.type !== 'lexicon') {
    const unexamined = `${name}, which was never examined. Score it again`;
    return { figure: `${percentText(score)} unexamined`, interval: intervalText(interval), judge: unexamined };
  }
  return {
    figure: `${percentText(1 - score)} profanity`,
    interval: intervalText({ low: 1 - interval.high, high: 1 - interval.low }),
    judge: `${name}, which finds swearing and gives no family-friendly score. Score it again`,
  };
}

/** For a table: the judges of its scores. Scores compare only under one, so several get a number each. */
export function judgesOf(rows: Scored[]): { markOf: (score: ShownScore) => string; lines: string[] } {
  const judges = [...new Set(rows.flatMap((row) => shownScore(row)?.judge ?? []))];
  const markOf = ({ judge }: Pick<ShownScore, 'judge'>): string =>
    judges.length > 1 ? `[${judges.indexOf(judge) + 1}]` : '';
  return { markOf, lines: judges.map((judge) => `${markOf({ judge })} Judged by ${judge}.`.trim()) };
}

export function examinedText(judge: string, { recall, false_alarms, name }: ExaminationSummary): string {
  return `${judge}, with ${percentText(recall ?? 0)} recall and ${percentText(false_alarms ?? 0)} false alarms on ${name}`;
}
