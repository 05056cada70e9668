import { normaliseHeader, type RowFormat, type Unit } from '../../parsing/row-format.js';
import { readRows } from '../../parsing/rows.js';
import type { Open } from '../../parsing/text.js';
import { battleOf, COLUMNS, ONE_HOT, type FileBattle } from './row.js';

export type { FileBattle };

/** No `winner` cell says this, while `model_a` is both a header and a winner. */
const WINNER_HEADER = /^\s*winner([\s_-]*model[\s_-]*a)?\s*$/i;

const FORMAT: RowFormat = {
  keys: COLUMNS,
  maxRows: 10_000_000,
  noun: 'battle',
  example: '{"model_a": "x", "model_b": "y", "winner": "tie"}',
  whyNoTable: 'it is neither JSON nor CSV with a header. Add a first line such as: model_a,model_b,winner',
  listKey: 'battles',
  faultOfHeader,
  // Files that were joined end to end do not always have their columns in the same order.
  isHeader: (cells) =>
    cells.some((cell) => WINNER_HEADER.test(cell)) &&
    !faultOfHeader(cells.map((cell) => normaliseHeader(cell, COLUMNS))),
};

/** Gives `take` each battle in order, as `readRows` does each row. Returns what `line` counts. */
export function readBattles(
  open: Open,
  subject: string,
  take: (battle: FileBattle, line: number) => void,
): Promise<Unit> {
  return readRows(open, subject, FORMAT, (row, line) => take(battleOf(row), line));
}

function faultOfHeader(columns: string[]): string | undefined {
  const oneHot = ONE_HOT.some((name) => columns.includes(name));
  const missing = ['model_a', 'model_b', ...(oneHot ? [] : ['winner'])].filter((name) => !columns.includes(name));
  if (missing.length === 0) return undefined;
  return `the header has no ${missing.join(' or ')} column. It needs model_a, model_b and winner.`;
}
