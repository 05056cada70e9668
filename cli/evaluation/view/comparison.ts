import type { Comparison } from '../../../client/api.js';
import { comparisonColumns, comparisonNotes } from '../../../domain/evaluation/table.js';
import type { Colors } from '../../support/view/terminal.js';
import { oneLine, table, wrapped } from '../../support/view/text.js';

const WIDTH = 100;

export function comparisonText(comparison: Comparison, { bold, dim }: Colors): string {
  const [titles = [], ...rows] = cellsOf(comparison);
  const notes = comparisonNotes(comparison).map((note) => dim(wrapped(oneLine(note), WIDTH)));
  const advice = bold(wrapped(oneLine(comparison.recommendation ?? ''), WIDTH));
  return [table([titles.map((title) => bold(title.toUpperCase())), ...rows]), notes.join('\n'), advice].join('\n\n');
}

/** It holds no example and no answer. */
export function comparisonMarkdown(comparison: Comparison): string {
  const plain = (text: string): string =>
    oneLine(text)
      .replace(/[\\`*_[\]<>|#~&!]/g, '\\$&')
      .replaceAll('@', '@\u200b');
  const [titles = [], ...rows] = cellsOf(comparison).map((cells) => cells.map(plain));
  const lines = [titles, titles.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`);
  const notes = comparisonNotes(comparison).map((note) => `- ${plain(note)}`);
  return `**${plain(comparison.recommendation ?? '')}**\n\n${lines.join('\n')}\n\n${notes.join('\n')}\n`;
}

function cellsOf(comparison: Comparison): string[][] {
  const columns = comparisonColumns(comparison);
  return [
    columns.map(([title]) => title),
    ...comparison.rows.map((row) => columns.map(([, cell]) => oneLine(cell(row)))),
  ];
}
