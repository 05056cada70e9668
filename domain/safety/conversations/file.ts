import { createHash } from 'node:crypto';
import { invalidLines, type CsvTable } from '../../parsing/csv.js';
import { Refusal } from '../../support/errors.js';
import { explain, readRows, type RowFormat } from '../../parsing/rows.js';
import type { ConversationSet } from '../record.js';
import { readRow, ROW_KEYS, spokenKeyOf } from './row.js';

type Conversations = ConversationSet['conversations'];

/** A table with one of these has a turn to a row, or turns inside a cell. */
const TURN_COLUMNS = ['chat_history', 'messages', 'role', 'sender'];

const FORMAT: RowFormat = {
  keys: ROW_KEYS,
  maxRows: 100_000,
  noun: 'conversation',
  example: '{"message": "Hello"}',
  whyNoTable:
    'it is neither JSON Lines nor CSV with a message column. For a plain list, add a first line that says: message',
  fromTable,
};

/** Reads JSON Lines, a JSON array or CSV, told apart by content. Throws `InvalidInput` with the bad lines. */
export function parseConversations(bytes: Uint8Array, subject: string): Conversations {
  const placeOfId = new Map<string, string>();
  return readRows(bytes, subject, FORMAT, (value, position, place) => {
    // By position and not by line, so that a title or a blank row changes no id.
    const { id = `row-${position + 1}`, conversation } = readRow(value);
    const first = placeOfId.get(id);
    if (first) throw new Refusal(`${first} has the id ${JSON.stringify(id)} too. Give each its own.`);
    placeOfId.set(id, place);
    return { id, conversation };
  });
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

function fromTable({ headerLine, columns }: CsvTable, subject: string): ReturnType<RowFormat['fromTable']> {
  try {
    const turns = TURN_COLUMNS.find((name) => columns.includes(name));
    if (turns)
      throw new Refusal(`it has a ${turns} column, but a CSV row is one message. Use JSON Lines, or remove it.`);
    const spoken = spokenKeyOf(columns);
    return (cells) => ({ ...cells, [spoken]: null, message: cells[spoken] });
  } catch (error) {
    throw invalidLines(subject, [{ line: headerLine, message: explain(error) }]);
  }
}
