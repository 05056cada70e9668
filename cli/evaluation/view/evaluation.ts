import type { Comparison, ExamplePage, SubmissionRecord } from '../../../client/api.js';
import { evaluationSummary, scoreText } from '../../../domain/evaluation/text.js';
import { formatBytes } from '../../../domain/support/figures.js';
import type { Colors } from '../../support/view/terminal.js';
import { counted, oneLine, table } from '../../support/view/text.js';

const CELL_WIDTH = 40;

/** For a comparison of one model. */
export function evaluationText(
  { rows, on, scorer, is_share }: Comparison,
  lowest: ExamplePage,
  { bold }: Colors,
): string {
  const row = rows[0]!;
  const failures = row.failed > 0 ? ` ${row.failed} failed or were cut off, and have the lowest score.` : '';
  const head = oneLine(
    `${row.submission_id} scores ${scoreText(row, is_share)} by ${scorer}, on the ${counted(row.examples, 'example')} of ${on}.${failures}`,
  );
  if (lowest.count === 0) return row.score === null ? '' : head;
  const cut = (text: string | null): string => {
    const characters = [...oneLine(text ?? '-')];
    return characters.length > CELL_WIDTH ? `${characters.slice(0, CELL_WIDTH - 1).join('')}…` : characters.join('');
  };
  const cells = lowest.examples.map(({ line, asked, expected, answer }) => [
    String(line),
    cut(asked),
    cut(expected),
    cut(answer.text),
    oneLine(answer.failure ?? ''),
  ]);
  return `${head}\n\nThe lowest:\n${table([['LINE', 'ASKED', 'EXPECTED', 'ANSWERED', ''].map(bold), ...cells], '  ')}`;
}

export function evaluationDetails({ evaluations = {} }: SubmissionRecord, { bold }: Colors): string {
  const rows = Object.entries(evaluations).map(([name, each]) =>
    [`${name}@${each.version}`, evaluationSummary(each)].map(oneLine),
  );
  return rows.length > 0 ? `${bold('Evaluations')}\n${table(rows, '  ')}` : '';
}

export function trialDetails({ quantization_trials: trials }: SubmissionRecord, { bold }: Colors): string {
  const rows = trials?.map(({ quantization, artifact_bytes, kept, reason }) =>
    [quantization, artifact_bytes === null ? '-' : formatBytes(artifact_bytes), kept ? 'kept' : 'not kept', reason].map(
      oneLine,
    ),
  );
  return rows ? `${bold('Quantizations tried')}\n${table(rows, '  ')}` : '';
}
