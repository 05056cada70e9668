import { promisify } from 'node:util';
import { CsvError, parse } from 'csv-parse';
import { Refusal } from '../support/errors.js';
import { MAX_ROW_BYTES } from './limits.js';
import { normaliseHeader, type AddRow, type Lines, type Row, type RowFormat } from './row-format.js';

export interface Header {
  line: number;
  delimiter: string;
}

export const LINES_SEARCHED_FOR_HEADER = 50;
/** Of each early line. One that is longer is a row with a conversation in it. */
const CHARACTERS_SEARCHED_FOR_HEADER = 20_000;
const DELIMITERS = [',', ';', '\t', '|'];
/** No line has it, so a file of one column keeps its commas. */
const NO_DELIMITER = '\r';
const BAD_QUOTE = 'a quoted cell does not end where it should. Close its quote, and double each quote inside it ("").';

/** A fault after which no row can be read. */
export class BrokenTable extends Error {
  constructor(
    readonly line: number,
    message: string,
  ) {
    super(message);
  }
}

/** The early line that names the most `known` columns, which also settles the delimiter and passes over a title. */
export function findHeader({ start, texts }: Lines, known: readonly string[]): Header | undefined {
  const declared = /^"?sep=(.)/i.exec(texts[0] ?? '')?.[1];
  const [best] = texts
    .slice(0, LINES_SEARCHED_FOR_HEADER)
    .map((text) => text.slice(0, CHARACTERS_SEARCHED_FOR_HEADER).replaceAll('"', ''))
    .flatMap((text, at) =>
      (declared ? [declared] : DELIMITERS).map((delimiter) => {
        const names = text.split(delimiter).map((cell) => normaliseHeader(cell, known));
        const matches = known.filter((name) => names.includes(name)).length;
        return { line: start + at, delimiter: names.length > 1 ? delimiter : NO_DELIMITER, matches };
      }),
    )
    .sort((a, b) => b.matches - a.matches);
  return best?.matches ? best : undefined;
}

export async function readCsv(
  file: AsyncIterable<Lines>,
  header: Header,
  format: RowFormat,
  add: AddRow,
): Promise<void> {
  let names: string[] = [];
  let places: [key: string, at: number][] = [];

  function useHeader(cells: string[], line: number): void {
    const columns = cells.map((cell) => normaliseHeader(cell, format.keys));
    const twice = format.keys.find((key) => columns.indexOf(key) !== columns.lastIndexOf(key));
    const fault = twice ? `two columns are named ${twice}. Rename one.` : format.faultOfHeader(columns);
    if (fault) throw new BrokenTable(line, fault);
    names = cells;
    places = format.keys.filter((key) => columns.includes(key)).map((key) => [key, columns.indexOf(key)]);
  }

  function rowOf(cells: string[]): Row {
    if (cells.length > names.length) {
      const advice = `Put a cell that contains ${JSON.stringify(header.delimiter)} in double quotes, or name the column.`;
      throw new Refusal(`it has ${cells.length} cells and the header has ${names.length}. ${advice}`);
    }
    const row: Row = {};
    for (const [key, at] of places) {
      const cell = cells[at]?.trim() ?? '';
      if (cell.includes('\0')) throw new Refusal('it has a NUL character. Delete it, or save the file as UTF-8.');
      row[key] = cell;
    }
    return format.fromCells?.(row) ?? row;
  }

  await eachRecord(file, header, (cells, line) => {
    while (cells.at(-1)?.trim() === '') cells.pop();
    // Files that were joined end to end repeat their header.
    const isRepeat = names.length > 1 && names.every((name, at) => name === cells[at]);
    if (line === header.line || format.isHeader?.(cells)) useHeader(cells, line);
    else if (!isRepeat && cells.length > 0 && !(cells.length === 1 && cells[0] === '```'))
      add(line, () => rowOf(cells));
  });
}

/** Gives `take` each record from the header on, with the line where it starts. */
async function eachRecord(
  file: AsyncIterable<Lines>,
  header: Header,
  take: (cells: string[], line: number) => void,
): Promise<void> {
  const parser = parse({
    delimiter: header.delimiter,
    record_delimiter: '\n',
    max_record_size: MAX_ROW_BYTES,
    relax_column_count: true,
    // With `trim`, this allows only a quote inside an unquoted cell. Text after a closing quote stays an error.
    relax_quotes: true,
    trim: true,
    skip_empty_lines: true,
  });
  // The parser tells where a record ends. The next starts after that, and after the empty lines since.
  let filledLines = 0;
  const nextLine = (): number => header.line + filledLines + parser.info.empty_lines;
  // Called during `write`, while `info` is current. `on_record` would copy that for each row, and take twice as long.
  parser.on('data', (cells: string[]) => {
    take(cells, nextLine());
    filledLines = parser.info.lines - parser.info.empty_lines;
  });
  // Each error also reaches the call that caused it.
  parser.on('error', () => undefined);
  const write = promisify<string, void>(parser.write.bind(parser));
  try {
    for await (const { start, texts } of file) {
      const wanted = texts.slice(Math.max(0, header.line - start));
      if (wanted.length > 0) await write(`${wanted.join('\n')}\n`);
    }
    await promisify(parser.end.bind(parser))();
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    throw new BrokenTable(nextLine(), BAD_QUOTE);
  }
}
