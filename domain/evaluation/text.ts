// Scores in words, for the command line, the console and the recommendations.
import type { EvaluationRecord } from './api.js';

type Range = readonly [low: number, high: number];

export function figureText(value: number, isShare: boolean): string {
  if (!isShare) return value.toFixed(2);
  const percent = (100 * value).toFixed(1).replace(/\.0$/, '');
  // 100% only if it is exact.
  return `${percent === '100' && value < 1 ? '99.9' : percent}%`;
}

/** Such as "85% (76.7% to 90.7%)". */
export function scoreText(
  { score, interval }: { score: number | null; interval: Range | null },
  isShare: boolean,
): string {
  if (score === null) return '-';
  const range = interval?.map((end) => figureText(end, isShare)).join(' to ');
  return figureText(score, isShare) + (range ? ` (${range})` : '');
}

/** Such as "+12 (+3.1 to +20.4)". For shares it is in percentage points. */
export function differenceText({ mean, interval }: { mean: number; interval: Range }, isShare: boolean): string {
  const signed = (value: number): string =>
    Math.abs(value) > 1e9 ? '?' : (value > 0 ? '+' : '') + figureText(value, isShare).replace('%', '');
  return `${signed(mean)}${isShare ? ' points' : ''} (${interval.map(signed).join(' to ')})`;
}

/** Such as "5 points". */
export function marginText(margin: number, isShare: boolean): string {
  return isShare ? `${Number((100 * margin).toFixed(3))} points` : String(margin);
}

export function verdictText({
  verdict,
  more_examples,
  score,
}: {
  verdict: string;
  more_examples: number | null;
  score: number | null;
}): string {
  if (verdict !== 'undecided') return verdict;
  if (score === null) return 'not evaluated';
  return more_examples === null
    ? 'cannot tell'
    : `cannot tell; about ${more_examples.toLocaleString('en-US')} more examples would`;
}

export function evaluationSummary(record: EvaluationRecord): string {
  const { score, is_share, scorer, examples, total, failed, outcome, reason } = record;
  if (score === null) return outcome === null ? `${examples} of ${total} examples so far` : `No score. ${reason}`;
  const part = examples < total ? `${examples} of ${total}` : total;
  return `${scoreText(record, is_share)} by ${scorer} on ${part} examples${failed > 0 ? `, of which ${failed} failed` : ''}`;
}
