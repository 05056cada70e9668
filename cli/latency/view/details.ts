import type { LatencyCheckRecord, SubmissionRecord } from '../../../domain/submission/record.js';
import { pooledText } from '../../../domain/support/figures.js';
import { areAlike, servedByText } from '../../../domain/workload/served-by.js';
import type { Colors } from '../../support/view/terminal.js';
import { oneLine, table } from '../../support/view/text.js';

export function latencyDetails(check: LatencyCheckRecord, record: SubmissionRecord, colors: Colors): string {
  const { passed, limit, percentile, confidence, close, pooled, served_by, rounds } = check;
  let verdict = 'no verdict';
  if (passed !== null) verdict = passed ? colors.green('passed') : colors.red('failed');
  if (close) verdict += colors.yellow(', a close call');
  const withConfidence = confidence === undefined || close ? '' : `, with confidence ${confidence}`;
  const title = `${colors.bold('Latency check')}  ${verdict} (the limit is ${limit} s at p${percentile}${withConfidence})`;
  if (rounds.length === 0) return title;

  const shown = [...new Set([50, percentile, 90, 99])].sort((a, b) => a - b);
  const figure = (seconds?: number | null): string => (typeof seconds === 'number' ? `${seconds.toFixed(3)} s` : '-');
  const header = ['Round', 'Answered', 'Failed', 'Mean', ...shown.map((each) => `p${each}`)].map(colors.dim);
  const rows = rounds.map((round, index) => [
    ...[index + 1, round.latencies.length, round.failed].map(String),
    figure(round.mean),
    ...shown.map((each) => figure(round.percentiles[each])),
  ]);
  const errors = rounds.flatMap((round, index) =>
    [...new Set(round.errors)].map((error) => `  Round ${index + 1}: ${oneLine(error)}`),
  );
  const other = served_by ? oneLine(servedByText(served_by)) : 'an earlier build';
  const elsewhere = areAlike(served_by, record.served_by) ? [] : [`  These times are from ${other}.`];
  const counted = pooled ? [`  ${pooledText(check, pooled)}`] : [];
  return [title, table([header, ...rows], '  '), ...counted, ...elsewhere, ...errors].join('\n');
}
