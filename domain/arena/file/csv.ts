import { BAD_QUOTE, invalidLines, normaliseHeader, tooManyCells, type Header } from '../../parsing/csv.js';
import { Refusal } from '../../support/errors.js';
import { CellSplitter, type Cells } from './cells.js';
import { COLUMNS, ONE_HOT, type Column, type Format, type Row, type Rows } from './row.js';

/** No `winner` cell says this, while `model_a` is both a header and a winner. */
const WINNER_HEADER = /^\s*winner([\s_-]*model[\s_-]*a)?\s*$/i;

export function csvFormat(header: Header, subject: string, rows: Rows): Format {
  const splitter = new CellSplitter(header.delimiter);
  let columns: string[] = [];
  let places: [Column, number][] = [];

  function useHeader(names: string[], line: number): void {
    const message = faultOfHeader(names);
    if (message) throw invalidLines(subject, [{ line, message }]);
    columns = names;
    places = COLUMNS.filter((name) => names.includes(name)).map((name) => [name, names.indexOf(name)]);
  }

  function rowOf({ cells, misquoted }: Cells): Row {
    if (misquoted) throw new Refusal(BAD_QUOTE);
    if (cells.length > columns.length) throw new Refusal(tooManyCells(cells, columns, header.delimiter));
    const row: Row = {};
    for (const [name, at] of places) row[name] = cells[at];
    return row;
  }

  function add(record: Cells | undefined): void {
    if (!record) return;
    const { line, cells, misquoted } = record;
    while (cells.at(-1)?.trim() === '') cells.pop();
    if (misquoted && line === header.line) throw invalidLines(subject, [{ line, message: BAD_QUOTE }]);
    if (misquoted) rows.add(line, () => rowOf(record));
    else if (line === header.line || isHeader(cells)) useHeader(namesOf(cells), line);
    else if (cells.length > 0 && !(cells.length === 1 && cells[0] === '```')) rows.add(line, () => rowOf(record));
  }

  return {
    unit: 'line',
    push(text, line) {
      if (line >= header.line) add(splitter.push(text, line));
    },
    end: () => add(splitter.end()),
  };
}

function namesOf(cells: string[]): string[] {
  return cells.map((cell) => normaliseHeader(cell, COLUMNS));
}

/** Files that were joined end to end repeat their header, and not always in the same order. */
function isHeader(cells: string[]): boolean {
  return cells.some((cell) => WINNER_HEADER.test(cell)) && !faultOfHeader(namesOf(cells));
}

function faultOfHeader(names: string[]): string | undefined {
  const twice = COLUMNS.find((name) => names.indexOf(name) !== names.lastIndexOf(name));
  if (twice) return `two columns are named ${twice}. Rename one.`;
  const oneHot = ONE_HOT.some((name) => names.includes(name));
  const missing = ['model_a', 'model_b', ...(oneHot ? [] : ['winner'])].filter((name) => !names.includes(name));
  if (missing.length === 0) return undefined;
  return `the header has no ${missing.join(' or ')} column. It needs model_a, model_b and winner.`;
}
