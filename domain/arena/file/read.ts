import {
  findHeader,
  invalidFile,
  invalidLines,
  LINES_SEARCHED_FOR_HEADER,
  MAX_FAULTS_SOUGHT,
  tooManyRows,
  type LineFault,
} from '../../parsing/csv.js';
import { Refusal } from '../../support/errors.js';
import { csvFormat } from './csv.js';
import { isFiller, jsonFormat } from './json.js';
import { linesOf } from './lines.js';
import { battleOf, COLUMNS, type FileBattle, type Format, type Rows } from './row.js';

export type { FileBattle };

const MAX_ROWS = 10_000_000;
/** Of each early line. One that is longer is a row with a conversation in it. */
const CHARACTERS_SEARCHED_FOR_HEADER = 20_000;
const STARTS_AS_JSON = /^\s*(\{\s*("|\}|$)|\[\s*([{\]]|$))/;

/**
 * Streams CSV or JSON Lines, or reads a JSON list whole, told apart by content. Calls `open` twice, and `take` for each
 * row in order. Throws `InvalidInput` with the bad lines, and the caller then discards what it took.
 * Returns what `line` counts.
 */
export async function readBattles(
  open: () => AsyncIterable<Uint8Array>,
  subject: string,
  take: (battle: FileBattle, line: number) => void,
): Promise<Format['unit']> {
  const faults: LineFault[] = [];
  let format: Format | undefined;
  let count = 0;
  const rows: Rows = {
    add(line, read) {
      if (++count > MAX_ROWS) throw tooManyRows(subject, MAX_ROWS);
      let battle: FileBattle;
      try {
        battle = battleOf(read());
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
        if (faults.push({ line, message: error.message }) < MAX_FAULTS_SOUGHT) return;
        throw invalidLines(subject, faults, format?.unit);
      }
      if (faults.length === 0) take(battle, line);
    },
  };

  let line = 0;
  for await (const lines of withWholeHead(linesOf(open, subject))) {
    format ??= formatOf(lines.slice(0, LINES_SEARCHED_FOR_HEADER), subject, rows);
    for (const text of lines) format.push(text, ++line);
  }
  format?.end();
  if (faults.length > 0) throw invalidLines(subject, faults, format?.unit);
  if (count === 0) throw invalidFile(subject, 'it has no battles. Add at least one.');
  return format!.unit;
}

/** The first batch has every line that may be the header. */
async function* withWholeHead(batches: AsyncIterable<string[]>): AsyncGenerator<string[]> {
  let head: string[] | undefined = [];
  for await (const batch of batches) {
    const lines: string[] = head ? head.concat(batch) : batch;
    head = head && lines.length < LINES_SEARCHED_FOR_HEADER ? lines : undefined;
    if (!head) yield lines;
  }
  if (head) yield head;
}

function formatOf(head: string[], subject: string, rows: Rows): Format {
  const first = head.find((text) => !isFiller(text));
  if (first === undefined) throw invalidFile(subject, 'it is empty. Add at least one battle.');
  if (STARTS_AS_JSON.test(first)) return jsonFormat(first, subject, rows);
  const starts = head.map((text) => text.slice(0, CHARACTERS_SEARCHED_FOR_HEADER));
  const header = findHeader(starts, COLUMNS);
  if (header) return csvFormat(header, subject, rows);
  if (head.some((text) => /^\s*\{/.test(text))) return jsonFormat('', subject, rows);
  throw invalidFile(
    subject,
    'it is neither JSON nor CSV with a header. Add a first line such as: model_a,model_b,winner',
  );
}
