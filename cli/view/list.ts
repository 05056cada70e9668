import { stripVTControlCharacters } from 'node:util';
import type { SubmissionRecord } from '../../domain/record.js';
import { statusText } from './status-text.js';
import type { Colors } from './terminal.js';
import { age, labelList, oneLine, table } from './text.js';
import { throughputColumn } from './throughput.js';

const HEADER = ['ID', 'STATUS', 'SCORE', 'REQ/S', 'MODEL', 'SIZE', 'SUBMITTED', 'LABELS'];

export function recordList(records: SubmissionRecord[], colors: Colors, now = Date.now(), width = Infinity): string {
  const throughput = throughputColumn(records);
  const rows = records.map((record) => [
    oneLine(record.submission_id),
    statusText(record, colors),
    record.family_friendly_score?.toFixed(3) ?? '-',
    throughput.cell(record),
    oneLine(record.model_repo),
    oneLine(record.model_size ?? '-'),
    age(record.timestamp, now),
    labelList(record.labels),
  ]);
  const all = [HEADER.map(colors.bold), ...rows];
  // A narrow terminal loses columns from the right, which reads better than wrapped rows.
  for (let count = HEADER.length; ; count--) {
    const text = table(all.map((row) => row.slice(0, count)));
    const lines = stripVTControlCharacters(text).split('\n');
    if (count <= 2 || lines.every((line) => line.length <= width)) {
      return count > HEADER.indexOf('REQ/S') ? text + throughput.key : text;
    }
  }
}
