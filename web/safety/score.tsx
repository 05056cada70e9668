import type { JSX } from 'preact';
import { judgesOf, shownScore, type Scored } from '../../domain/safety/score-text.js';

/** A table's column of family-friendly scores, and a key that says who gave them. */
export function scoreColumn(rows: Scored[]): { cell: (row: Scored) => JSX.Element | string; key: JSX.Element | null } {
  const { markOf, lines } = judgesOf(rows);
  return {
    cell(row) {
      const score = shownScore(row);
      if (!score) return '–';
      return (
        <span title={`Judged by ${score.judge}`}>
          {score.figure} {markOf(score)}
          <small>{score.interval}</small>
        </span>
      );
    },
    key: lines.length === 0 ? null : <p class="muted">Family-friendly: {lines.join(' ')}</p>,
  };
}
