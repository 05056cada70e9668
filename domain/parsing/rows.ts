import { Refusal } from '../support/errors.js';
import { BrokenTable, findHeader, LINES_SEARCHED_FOR_HEADER, readCsv } from './csv.js';
import { explain, invalidFile, invalidLines, MAX_FAULTS_SOUGHT, type LineFault } from './faults.js';
import { opensDocument, readJsonDocument, readJsonLines } from './json-rows.js';
import { MAX_ROW_BYTES, MIB } from './limits.js';
import { isFiller, type AddRow, type Lines, type Row, type RowFormat, type Unit } from './row-format.js';
import { decodeFile, type Open } from './text.js';

const STARTS_AS_JSON = /^(\{\s*("|\}|$)|\[\s*([{\]"]|$))/;

/**
 * Streams CSV or JSON Lines, or reads a JSON document whole, told apart by content. `take` gets each row in order, and
 * may refuse it. Throws `InvalidInput` with the bad lines, and the caller then discards what it took.
 */
export async function readRows(
  open: Open,
  subject: string,
  format: RowFormat,
  take: (row: Row, line: number, unit: Unit) => void,
): Promise<Unit> {
  const faults: LineFault[] = [];
  let unit: Unit = 'line';
  let count = 0;
  const held: [row: Row, line: number][] = [];
  function attempt(line: number, step: () => void): void {
    try {
      step();
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      if (faults.push({ line, message: explain(error) }) >= MAX_FAULTS_SOUGHT)
        throw invalidLines(subject, faults, unit);
    }
  }
  const add: AddRow = (line, read) => {
    if (++count > format.maxRows)
      throw invalidFile(subject, `it has more than ${format.maxRows.toLocaleString('en-US')} rows. Keep fewer.`);
    attempt(line, () => (format.countsFirst ? held.push([read(), line]) : take(read(), line, unit)));
  };

  const batches = linesOf(open, subject, format);
  try {
    const head = await headOf(batches);
    const first = head.texts[0]?.trim();
    if (first === undefined) throw invalidFile(subject, `it is empty. Add at least one ${format.noun}.`);
    const file = (async function* () {
      yield head;
      yield* batches;
    })();
    const isJson = STARTS_AS_JSON.test(first);
    const header = isJson ? undefined : findHeader(head, format.keys);
    if (header) await readCsv(file, header, format, add);
    else if (isJson && opensDocument(first, format)) {
      unit = 'item';
      await readJsonDocument(file, subject, format, add);
    } else if (head.texts.some((text) => /^\s*\{/.test(text))) await readJsonLines(file, format, add);
    else throw invalidFile(subject, format.whyNoTable);
  } catch (error) {
    if (!(error instanceof BrokenTable)) throw error;
    faults.push(error);
  } finally {
    // Closes the file, if it was refused before its end.
    await batches.return();
  }
  for (const [row, line] of held) attempt(line, () => take(row, line, unit));
  if (faults.length > 0) throw invalidLines(subject, faults, unit);
  if (count === 0) throw invalidFile(subject, `it has no ${format.noun}s. Add at least one.`);
  return unit;
}

async function* linesOf(open: Open, subject: string, { noun }: RowFormat): AsyncGenerator<Lines, void> {
  let start = 1;
  let unfinished = '';
  let afterReturn = false;
  for await (const text of decodeFile(open, subject)) {
    if (!text) continue;
    const texts = (afterReturn && text.startsWith('\n') ? text.slice(1) : text).split(/\r\n?|\n/);
    afterReturn = text.endsWith('\r');
    texts[0] = unfinished + texts[0]!;
    unfinished = texts.pop()!;
    yield { start, texts };
    start += texts.length;
    if (unfinished.length > MAX_ROW_BYTES) {
      const message = `it is longer than ${MAX_ROW_BYTES / MIB} MiB. Write one ${noun} on each line, as CSV or JSON Lines.`;
      throw invalidLines(subject, [{ line: start, message }]);
    }
  }
  yield { start, texts: [unfinished] };
}

/** From the first line with anything on it, at least as far as the header may be. */
async function headOf(batches: AsyncIterator<Lines>): Promise<Lines> {
  const head: Lines = { start: 1, texts: [] };
  while (head.texts.length < LINES_SEARCHED_FOR_HEADER) {
    const batch = await batches.next();
    if (batch.done) break;
    for (const text of batch.value.texts) {
      if (head.texts.length === 0 && isFiller(text)) head.start++;
      else head.texts.push(text);
    }
  }
  return head;
}
