// A comparison's table, which the command line, its report and the console all show.
import { shareText } from '../statistics/share.js';
import { formatBytes } from '../support/figures.js';
import type { Comparison, ComparisonRow } from './comparison.js';
import { differenceText, scoreText, verdictText } from './text.js';

type Column = [title: string, cell: (row: ComparisonRow) => string];

export function comparisonColumns({ is_share, baseline, total }: Comparison): Column[] {
  return [
    ['Model', ({ submission_id, labels: { step } }) => (step ? `${submission_id} (step ${step})` : submission_id)],
    [
      'Score',
      (row) => scoreText(row, is_share) + (row.score !== null && row.examples < total ? ` on ${row.examples}` : ''),
    ],
    [
      baseline ? 'From the baseline' : 'From the leader',
      ({ difference }) => (difference ? differenceText(difference, is_share) : '-'),
    ],
    ['Verdict', (row) => row.doing ?? verdictText(row)],
    ['Failed', ({ failed }) => String(failed)],
    ['Quant.', ({ quantization }) => quantization],
    ['Size', ({ artifact_bytes }) => (artifact_bytes === null ? '-' : formatBytes(artifact_bytes))],
    ['Speed', speedOf],
    [
      'Family-friendly',
      ({ family_friendly_score: score, family_friendly_interval: interval }) =>
        score === null || !interval ? '-' : shareText(score, interval),
    ],
  ];
}

/** What a reader needs beside the table. */
export function comparisonNotes({ rows, on, total, scorer }: Comparison): string[] {
  return [
    ...rows.flatMap(({ submission_id, note }) => (note ? `${submission_id}: ${note.replace(/\.?$/, '.')}` : [])),
    `Scored by ${scorer} on ${on}, which has ${total} examples. Intervals are at 95%, and those of differences allow for how many models were compared.`,
    ...(rows.some(({ failed }) => failed > 0) ? ['An answer that failed or was cut off has the lowest score.'] : []),
    'Speed is the median reply of the latency check. A dash has not been measured: only the winner is profiled and scored, after the verdict.',
  ];
}

function speedOf({ latency, throughput_3p7s: throughput }: ComparisonRow): string {
  return (
    [latency !== null && `${latency.toFixed(2)} s`, throughput !== null && `${throughput.toPrecision(3)} req/s`]
      .filter(Boolean)
      .join(', ') || '-'
  );
}
