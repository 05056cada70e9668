import { createHash } from 'node:crypto';
import {
  decodeRows,
  invalidFile,
  invalidLines,
  MAX_FAULTS_SOUGHT,
  readCsv,
  tooManyRows,
  type CsvTable,
  type LineFault,
} from '../csv.js';
import { InvalidInput, messageOf, Refusal } from '../errors.js';
import { parseJson, slipInJsonLine } from '../json.js';
import { nestsTooDeep, TOO_DEEP } from '../limits.js';
import type { ConversationSet } from '../safety.js';
import { readRow, ROW_KEYS, spokenKeyOf } from './row.js';

type Conversations = ConversationSet['conversations'];

interface Rows {
  /** What `line` counts. The items of a JSON array have no lines of their own. */
  unit: 'line' | 'item';
  rows: { line: number; value: unknown }[];
  faults: LineFault[];
}

export const MAX_FILE_MEGABYTES = 20;
const MAX_ROWS = 100_000;

const NOT_JSON = 'it is not valid JSON. Write one array, or one whole object on each line.';
const NOT_A_JSON_LINE = 'it is not JSON. Write one whole object, such as {"message": "Hello"}.';
const STARTS_AS_JSON = /^\s*(\{\s*["}]|\[\s*[{\]"])/;
/** A table with one of these has a turn to a row, or turns inside a cell. */
const TURN_COLUMNS = ['chat_history', 'messages', 'role', 'sender'];

/** Reads JSON Lines, a JSON array or CSV, told apart by content. Throws `InvalidInput` with the bad lines. */
export function parseConversations(bytes: Uint8Array, subject: string): Conversations {
  const { unit, rows, faults } = rowsOf(decodeRows(bytes, subject), subject);
  if (rows.length > MAX_ROWS) throw tooManyRows(subject, MAX_ROWS);

  const conversations: Conversations = [];
  const lineOfId = new Map<string, number>();
  for (const [at, { line, value }] of rows.entries()) {
    if (faults.length >= MAX_FAULTS_SOUGHT) break;
    try {
      // By position and not by line, so that a title or a blank row changes no id.
      const { id = `row-${at + 1}`, conversation } = readRow(value);
      const first = lineOfId.get(id);
      if (first) throw new Refusal(`${unit} ${first} has the id ${JSON.stringify(id)} too. Give each its own.`);
      lineOfId.set(id, line);
      conversations.push({ id, conversation });
    } catch (error) {
      faults.push({ line, message: explain(error) });
    }
  }
  if (faults.length > 0) throw invalidLines(subject, faults, unit);
  if (conversations.length === 0) throw invalidFile(subject, 'it has no conversations. Add at least one.');
  return conversations;
}

/** Of the content alone, whatever form the file had. */
export function digestOf(conversations: Conversations): string {
  const hash = createHash('sha256');
  for (const { id, conversation } of conversations) {
    const { memory, prompt, bot_name, user_name, chat_history } = conversation;
    const turns = chat_history.map(({ sender, message }) => [sender, message]);
    hash.update(JSON.stringify([id, memory, prompt, bot_name, user_name, turns]));
  }
  return hash.digest('hex').slice(0, 12);
}

function rowsOf(text: string, subject: string): Rows {
  if (!text.trim()) throw invalidFile(subject, 'it is empty. Add at least one conversation.');
  if (STARTS_AS_JSON.test(text)) return jsonRows(text, subject);
  const table = readCsv(text, { known: ROW_KEYS, maxRows: MAX_ROWS, subject });
  if (table) return csvRows(table, subject);
  if (/^[ \t]*\{/m.test(text)) return jsonRows(text, subject);
  throw invalidFile(
    subject,
    'it is neither JSON Lines nor CSV with a message column. For a plain list, add a first line that says: message',
  );
}

function jsonRows(text: string, subject: string): Rows {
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
    if (found.faults.length >= MAX_FAULTS_SOUGHT || found.rows.length > MAX_ROWS) break;
    const value = parseJson(source);
    if (value !== undefined) found.rows.push({ line, value });
    else found.faults.push({ line, message: slipInJsonLine(source) ?? NOT_A_JSON_LINE });
  }
  return found;
}

function csvRows({ headerLine, columns, rows, faults }: CsvTable, subject: string): Rows {
  let spoken: string;
  try {
    const turns = TURN_COLUMNS.find((name) => columns.includes(name));
    if (turns)
      throw new Refusal(`it has a ${turns} column, but a CSV row is one message. Use JSON Lines, or remove it.`);
    spoken = spokenKeyOf(columns);
  } catch (error) {
    throw invalidLines(subject, [{ line: headerLine, message: explain(error) }]);
  }
  return {
    unit: 'line',
    rows: rows.map(({ line, cells }) => ({ line, value: { ...cells, [spoken]: null, message: cells[spoken] } })),
    faults,
  };
}

function explain(error: unknown): string {
  if (!(error instanceof Refusal)) throw error;
  if (!(error instanceof InvalidInput)) return messageOf(error);
  return error.faults
    .slice(0, 3)
    .map(({ key, message }) => `${key} ${message}`.replace(/(?<![.?])$/, '.'))
    .join(' ');
}
