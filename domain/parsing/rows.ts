import {
  decodeRows,
  invalidFile,
  invalidLines,
  MAX_FAULTS_SOUGHT,
  readCsv,
  tooManyRows,
  type CsvTable,
  type LineFault,
} from './csv.js';
import { InvalidInput, messageOf, Refusal } from '../support/errors.js';
import { parseJson, slipInJsonLine } from './json.js';
import { nestsTooDeep, TOO_DEEP } from './limits.js';

/** One kind of file that users write a row at a time. */
export interface RowFormat {
  keys: readonly string[];
  maxRows: number;
  /** What one row is. */
  noun: string;
  /** Of a JSON line. */
  example: string;
  whyNoTable: string;
  /** Refuses a table with the wrong columns. Returns what makes a row of its cells. */
  fromTable(table: CsvTable, subject: string): (cells: Record<string, string>) => unknown;
}

interface Rows {
  /** What `line` counts. The items of a JSON array have no lines of their own. */
  unit: 'line' | 'item';
  rows: { line: number; value: unknown }[];
  faults: LineFault[];
}

export const MAX_FILE_MEGABYTES = 20;

const NOT_JSON = 'it is not valid JSON. Write one array, or one whole object on each line.';
const STARTS_AS_JSON = /^\s*(\{\s*["}]|\[\s*[{\]"])/;

/**
 * Reads JSON Lines, a JSON array or CSV, told apart by content. `read` refuses a bad row, and gets its position from 0
 * and its place in words. Throws `InvalidInput` with the bad lines.
 */
export function readRows<Row>(
  bytes: Uint8Array,
  subject: string,
  format: RowFormat,
  read: (value: unknown, position: number, place: string) => Row,
): Row[] {
  const { unit, rows, faults } = rowsOf(decodeRows(bytes, subject), subject, format);
  if (rows.length > format.maxRows) throw tooManyRows(subject, format.maxRows);
  const found: Row[] = [];
  for (const [position, { line, value }] of rows.entries()) {
    if (faults.length >= MAX_FAULTS_SOUGHT) break;
    try {
      found.push(read(value, position, `${unit} ${line}`));
    } catch (error) {
      faults.push({ line, message: explain(error) });
    }
  }
  if (faults.length > 0) throw invalidLines(subject, faults, unit);
  if (found.length === 0) throw invalidFile(subject, `it has no ${format.noun}s. Add at least one.`);
  return found;
}

function rowsOf(text: string, subject: string, format: RowFormat): Rows {
  if (!text.trim()) throw invalidFile(subject, `it is empty. Add at least one ${format.noun}.`);
  if (STARTS_AS_JSON.test(text)) return jsonRows(text, subject, format);
  const table = readCsv(text, { known: format.keys, maxRows: format.maxRows, subject });
  if (table) {
    const valueOf = format.fromTable(table, subject);
    const rows = table.rows.map(({ line, cells }) => ({ line, value: valueOf(cells) }));
    return { unit: 'line', rows, faults: table.faults };
  }
  if (/^[ \t]*\{/m.test(text)) return jsonRows(text, subject, format);
  throw invalidFile(subject, format.whyNoTable);
}

function jsonRows(text: string, subject: string, { maxRows, example }: RowFormat): Rows {
  const lines = text.split('\n');
  const deep = lines.findIndex(nestsTooDeep);
  if (deep >= 0) throw invalidLines(subject, [{ line: deep + 1, message: TOO_DEEP }]);
  const whole = nestsTooDeep(text) ? undefined : parseJson(text);
  if (Array.isArray(whole))
    return { unit: 'item', rows: whole.map((value: unknown, at) => ({ line: at + 1, value })), faults: [] };
  const first = lines.findIndex((source) => source.trim());
  if (whole !== undefined) return { unit: 'line', rows: [{ line: first + 1, value: whole }], faults: [] };
  if (/^\s*(\[|\{\s*$)/.test(lines[first] ?? '')) throw invalidFile(subject, nestsTooDeep(text) ? TOO_DEEP : NOT_JSON);

  const found: Rows = { unit: 'line', rows: [], faults: [] };
  for (const [at, source] of lines.entries()) {
    if (!source.trim()) continue;
    const line = at + 1;
    if (found.faults.length >= MAX_FAULTS_SOUGHT || found.rows.length > maxRows) break;
    const value = parseJson(source);
    if (value !== undefined) found.rows.push({ line, value });
    else
      found.faults.push({
        line,
        message: slipInJsonLine(source) ?? `it is not JSON. Write one whole object, such as ${example}.`,
      });
  }
  return found;
}

export function explain(error: unknown): string {
  if (!(error instanceof Refusal)) throw error;
  if (!(error instanceof InvalidInput)) return messageOf(error);
  return error.faults
    .slice(0, 3)
    .map(({ key, message }) => `${key} ${message}`.replace(/(?<![.?])$/, '.'))
    .join(' ');
}
