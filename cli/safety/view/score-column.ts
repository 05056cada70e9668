import { judgesOf, shownScore, type Scored } from '../../../domain/safety/score-text.js';
import { hangingIndent, oneLine, wrapped } from '../../support/view/text.js';

const KEY_WIDTH = 78;

/** A table's column of family-friendly scores, and a key that says who gave them. */
export function scoreColumn(rows: Scored[]): { title: string; cell: (row: Scored) => string; key: string } {
  const { markOf, lines } = judgesOf(rows);
  return {
    title: 'FAMILY-FRIENDLY',
    cell(row) {
      const score = shownScore(row);
      return score ? `${score.figure} (${score.interval}) ${markOf(score)}`.trim() : '-';
    },
    key:
      lines.length > 0
        ? `\n\n${lines.map((line) => hangingIndent(wrapped(oneLine(line), KEY_WIDTH), 2)).join('\n')}`
        : '',
  };
}
