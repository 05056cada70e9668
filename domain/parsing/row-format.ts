/** The cells of a CSV row, or the values of a JSON object, under the keys that the format knows. */
export type Row = Record<string, unknown>;

/** One kind of file that users write a row at a time. */
export interface RowFormat {
  /** In lower case with underscores. Other columns are ignored. */
  keys: readonly string[];
  maxRows: number;
  /** Holds the rows until all are counted, so that too many are refused at once where each is slow to check. */
  countsFirst?: boolean;
  /** What one row is. */
  noun: string;
  /** Of a JSON line. */
  example: string;
  whyNoTable: string;
  /** A JSON document may have its rows under this key. */
  listKey?: string;
  /** What is wrong with a table's columns, if anything. */
  faultOfHeader: (columns: string[]) => string | undefined;
  /** Whether a later row is a header of its own. An exact repeat of the first always is. */
  isHeader?: (cells: string[]) => boolean;
  /** For what a table says otherwise than JSON does. */
  fromCells?: (cells: Row) => Row;
}

/** Takes each row. A `Refusal` from `read` is that line's fault. */
export type AddRow = (line: number, read: () => Row) => void;

/** What a fault's number counts. The items of a JSON array have no lines of their own. */
export type Unit = 'line' | 'item';

/** Lines that follow each other. They come many at a time, because a promise for each would cost more than reading it. */
export interface Lines {
  /** The number of the first, from 1. */
  start: number;
  texts: string[];
}

/** Blank, or the Markdown fence that pasted text keeps. */
export function isFiller(text: string): boolean {
  return /^(```\w*)?$/.test(text.trim());
}

/** In lower case with underscores. `Bot Name` and `botName` both become a `known` `bot_name`. */
export function normaliseHeader(header: string, known: readonly string[]): string {
  const name = header
    .trim()
    .toLowerCase()
    .replace(/[\s_-]+/g, '_');
  return known.find((column) => column.replaceAll('_', '') === name.replaceAll('_', '')) ?? name;
}
