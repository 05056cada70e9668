import { CsvError, parse, type Options } from 'csv-parse/sync';
import { decodeUnicode } from './document.js';
import { InvalidInput, type Fault } from '../support/errors.js';

export interface CsvOptions {
  /** The columns that mean something to the caller, as `normaliseHeader` spells them. */
  known: readonly string[];
  maxRows: number;
  /** Names the file in errors. */
  subject: string;
}

export interface CsvRow {
  /** Where the row starts in the file, from 1. */
  line: number;
  /** Trimmed, by normalised header. A cell that the row lacks is empty. */
  cells: Record<string, string>;
}

export interface CsvTable {
  headerLine: number;
  columns: string[];
  rows: CsvRow[];
  /** The rows that could not be read, for the caller to report together with its own faults. */
  faults: LineFault[];
}

export interface LineFault {
  line: number;
  message: string;
}

export interface Header {
  line: number;
  delimiter: string;
}

export interface CsvRecord {
  line: number;
  cells: string[];
}

class LimitReached extends Error {}

const DELIMITERS = [',', ';', '\t', '|'];
/** No text has it, so a file of one column keeps its commas. */
const NO_DELIMITER = '\0';
export const LINES_SEARCHED_FOR_HEADER = 50;
const MAX_FAULTS_SHOWN = 20;
/** Each bad row costs far more than a good one, and only the first few are shown. */
export const MAX_FAULTS_SOUGHT = 1000;

export const BAD_QUOTE =
  'a quoted cell does not end where it should. Close its quote, and double each quote inside it ("").';
export const BAD_ENCODING = 'it is not UTF-8, UTF-16 or Windows-1252 text. Save it as UTF-8.';

const NOT_TEXT: [signature: string, advice: string][] = [
  ['PK\x03\x04', 'it is a workbook (.xlsx, .ods) or a ZIP archive. Save the sheet as "CSV UTF-8", or unpack it.'],
  ['\xd0\xcf\x11\xe0', 'it is an Excel workbook (.xls). Save the sheet as "CSV UTF-8".'],
  ['\x1f\x8b', 'it is compressed with gzip. Unpack it.'],
  ['PAR1', 'it is a Parquet file. Export it as CSV.'],
];

/** What damaged UTF-8, or another alphabet's code page, looks like when it is read as Windows-1252. */
export const GARBLED = /Ã[\u00a0-\u00bf]|â€|[\u00c0-\u00ff]{4}|[\u0081\u008d\u008f\u0090\u009d]/;

/** The text of a file of rows, however an editor or a spreadsheet encoded it, with every line ending in \n. */
export function decodeRows(bytes: Uint8Array, subject: string): string {
  refuseBinary(bytes, subject);
  const text = decodeUnicode(bytes) ?? decodeWindows1252(bytes);
  if (text === undefined) throw invalidFile(subject, BAD_ENCODING);
  const lines = text.replace(/\r\n?/g, '\n').trimEnd();
  if (lines.includes('\0')) {
    const line = lines.slice(0, lines.indexOf('\0')).split('\n').length;
    throw invalidLines(subject, [{ line, message: 'it has a NUL character. Delete it, or save the file as UTF-8.' }]);
  }
  // Text pasted from a chat or a web page keeps its Markdown fence.
  return lines.startsWith('```') && lines.endsWith('\n```') ? lines.slice(lines.indexOf('\n'), -3) : lines;
}

/** Throws if the file starts as a workbook or an archive does. */
export function refuseBinary(bytes: Uint8Array, subject: string): void {
  const start = String.fromCharCode(...bytes.subarray(0, 4));
  const [, advice] = NOT_TEXT.find(([signature]) => start.startsWith(signature)) ?? [];
  if (advice) throw invalidFile(subject, advice);
}

function decodeWindows1252(bytes: Uint8Array): string | undefined {
  // Without `stream`, some versions of Node read Latin-1 and lose the curly quotes and the euro sign.
  const text = new TextDecoder('windows-1252').decode(bytes, { stream: true });
  return GARBLED.test(text) ? undefined : text;
}

/** In lower case with underscores. `Bot Name` and `botName` both become a `known` `bot_name`. */
export function normaliseHeader(header: string, known: readonly string[]): string {
  const name = header
    .trim()
    .toLowerCase()
    .replace(/[\s_-]+/g, '_');
  return known.find((column) => column.replaceAll('_', '') === name.replaceAll('_', '')) ?? name;
}

/**
 * Reads the text from `decodeRows`. The header is the early line that names the most `known` columns, which also
 * settles the delimiter and passes over a title. Undefined if no line names any.
 */
export function readCsv(text: string, { known, maxRows, subject }: CsvOptions): CsvTable | undefined {
  const lines = text.split('\n');
  const found = findHeader(lines, known);
  if (!found) return undefined;
  const { records, faults } = parseRecords(lines.slice(found.line - 1), found, maxRows + 1);
  if (records.length + faults.length > maxRows + 1) throw tooManyRows(subject, maxRows);
  const [header, ...body] = records;
  if (header?.line !== found.line) throw invalidLines(subject, faults);

  const namesOf = (cells: string[]): string[] => cells.map((cell) => normaliseHeader(cell, known));
  const columns = namesOf(header.cells);
  const twice = known.find((name) => columns.indexOf(name) !== columns.lastIndexOf(name));
  if (twice)
    throw invalidLines(subject, [{ line: header.line, message: `two columns are named ${twice}. Rename one.` }]);

  const rows: CsvRow[] = [];
  for (const { line, cells } of body) {
    // Files that were joined end to end repeat their header.
    if (columns.length > 1 && header.cells.every((cell, at) => cell === cells[at])) continue;
    if (cells.length > columns.length) faults.push({ line, message: tooManyCells(cells, columns, found.delimiter) });
    else rows.push({ line, cells: Object.fromEntries(columns.map((name, at) => [name, cells[at] ?? ''])) });
  }
  return { headerLine: header.line, columns, rows, faults };
}

export function findHeader(lines: string[], known: readonly string[]): Header | undefined {
  const declared = /^"?sep=(.)/i.exec(lines[0] ?? '')?.[1];
  const [best] = lines
    .slice(0, LINES_SEARCHED_FOR_HEADER)
    .flatMap((text, at) =>
      (declared ? [declared] : DELIMITERS).map((delimiter) => {
        const names = text.split(delimiter).map((cell) => normaliseHeader(cell.replaceAll('"', ''), known));
        const matches = known.filter((name) => names.includes(name)).length;
        return { line: at + 1, delimiter: names.length > 1 ? delimiter : NO_DELIMITER, matches };
      }),
    )
    .sort((a, b) => b.matches - a.matches);
  return best?.matches ? best : undefined;
}

/** Without blank rows, and without the empty cells at the end of a row. Stops once it has more than `limit`. */
function parseRecords(
  lines: string[],
  { line, delimiter }: Header,
  limit: number,
): { records: CsvRecord[]; faults: LineFault[] } {
  const options: Options = { delimiter, record_delimiter: '\n', trim: true, relax_column_count: true };
  const records: CsvRecord[] = [];
  const faults: LineFault[] = [];
  let read = 0;
  let skipped = 0;
  // Where the next record starts, from 0: after the last one, and after the empty lines since.
  const startOf = (emptyLines: number): number => read + emptyLines - skipped;
  try {
    parse(lines.join('\n'), {
      ...options,
      relax_quotes: true,
      skip_empty_lines: true,
      on_record(record, info) {
        const start = startOf(info.empty_lines);
        const cells = record.map((cell) => cell.trim());
        while (cells.at(-1) === '') cells.pop();
        if (cells.some((cell) => cell.includes('"')) && isMisquoted(lines.slice(start, info.lines), options))
          faults.push({ line: line + start, message: BAD_QUOTE });
        else if (cells.length > 0) records.push({ line: line + start, cells });
        read = info.lines;
        skipped = info.empty_lines;
        if (records.length + faults.length > limit) throw new LimitReached();
        return null;
      },
    });
  } catch (error) {
    if (error instanceof CsvError) faults.push({ line: line + startOf(Number(error.empty_lines)), message: BAD_QUOTE });
    else if (!(error instanceof LimitReached)) throw error;
  }
  return { records, faults };
}

/** A quote inside an unquoted cell is only text. Any other stray one may have swallowed cells or rows. */
function isMisquoted(lines: string[], options: Options): boolean {
  try {
    parse(lines.join('\n'), options);
    return false;
  } catch (error) {
    return lines.length > 1 || !(error instanceof CsvError && error.code === 'INVALID_OPENING_QUOTE');
  }
}

export function tooManyCells(cells: string[], columns: string[], delimiter: string): string {
  const advice = `Put a cell that contains ${JSON.stringify(delimiter)} in double quotes, or name the column.`;
  return `it has ${cells.length} cells and the header has ${columns.length}. ${advice}`;
}

export function invalidFile(subject: string, message: string): InvalidInput {
  return new InvalidInput(subject, [{ key: '', message }]);
}

export function tooManyRows(subject: string, maxRows: number): InvalidInput {
  return invalidFile(subject, `it has more than ${maxRows.toLocaleString('en-US')} rows. Keep fewer.`);
}

/** The first faults in the file's order, and how many more there are. */
export function invalidLines(subject: string, faults: LineFault[], unit = 'line'): InvalidInput {
  const shown: Fault[] = faults
    .toSorted((a, b) => a.line - b.line)
    .slice(0, MAX_FAULTS_SHOWN)
    .map(({ line, message }) => ({ key: `${unit} ${line}`, message }));
  const more = faults.length - shown.length;
  return new InvalidInput(subject, more > 0 ? [...shown, { key: '', message: `and at least ${more} more.` }] : shown);
}
