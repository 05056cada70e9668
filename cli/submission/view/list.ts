import { stripVTControlCharacters } from 'node:util';
import { scoreText } from '../../../domain/evaluation/text.js';
import { damageText } from '../../../domain/support/figures.js';
import type { SubmissionRecord } from '../../../domain/submission/record.js';
import { scoreColumn } from '../../safety/view/score-column.js';
import { statusText } from './status-text.js';
import type { Colors } from '../../support/view/terminal.js';
import { age, labelList, oneLine, table } from '../../support/view/text.js';
import { throughputColumn } from '../../profile/view/throughput-column.js';

interface Column {
  title: string;
  cell: (record: SubmissionRecord) => string;
  /** Printed under the table. */
  key?: string;
}

const DAMAGE: Column = {
  title: 'QUANT. DAMAGE',
  cell: ({ quality_check }) => (quality_check ? damageText(quality_check) : '-'),
};

const EVALUATIONS: Column = {
  title: 'EVALUATIONS',
  cell: ({ evaluations = {} }) =>
    Object.entries(evaluations)
      .map(([name, each]) =>
        oneLine(`${name} ${scoreText(each, each.is_share)}${each.outcome === 'stopped' ? ` on ${each.examples}` : ''}`),
      )
      .join(', ') || '-',
};

export function recordList(records: SubmissionRecord[], colors: Colors, now = Date.now(), width = Infinity): string {
  const score = scoreColumn(records);
  const throughput = throughputColumn(records);
  const columns: Column[] = [
    { title: 'ID', cell: (record) => oneLine(record.submission_id) },
    { title: 'STATUS', cell: (record) => statusText(record, colors) },
    ...(records.some(({ evaluations = {} }) => Object.keys(evaluations).length > 0) ? [EVALUATIONS] : []),
    score,
    ...(records.some(({ quality_check }) => quality_check) ? [DAMAGE] : []),
    { title: 'REQ/S', ...throughput },
    { title: 'MODEL', cell: (record) => oneLine(record.model_repo) },
    { title: 'QUANT.', cell: (record) => oneLine(record.quantization ?? '-') },
    { title: 'SIZE', cell: (record) => oneLine(record.model_size ?? '-') },
    { title: 'SUBMITTED', cell: (record) => age(record.timestamp, now) },
    { title: 'LABELS', cell: (record) => labelList(record.labels) },
  ];
  const all = [
    columns.map(({ title }) => colors.bold(title)),
    ...records.map((record) => columns.map(({ cell }) => cell(record))),
  ];
  // A narrow terminal loses columns from the right, which reads better than wrapped rows.
  for (let count = columns.length; ; count--) {
    const text = table(all.map((row) => row.slice(0, count)));
    const lines = stripVTControlCharacters(text).split('\n');
    if (count <= 2 || lines.every((line) => line.length <= width)) {
      return (
        text +
        columns
          .slice(0, count)
          .map(({ key = '' }) => key)
          .join('')
      );
    }
  }
}
