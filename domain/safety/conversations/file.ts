import { createHash } from 'node:crypto';
import type { Row, RowFormat } from '../../parsing/row-format.js';
import { readRows } from '../../parsing/rows.js';
import type { Open } from '../../parsing/text.js';
import { messageOf, Refusal } from '../../support/errors.js';
import type { ConversationSet } from '../record.js';
import { readRow, ROW_KEYS, spokenKeyOf } from './row.js';

type Conversations = ConversationSet['conversations'];

/** A table with one of these has a turn to a row, or turns inside a cell. */
const TURN_COLUMNS = ['chat_history', 'messages', 'role', 'sender'];

const FORMAT: RowFormat = {
  keys: ROW_KEYS,
  maxRows: 100_000,
  countsFirst: true,
  noun: 'conversation',
  example: '{"message": "Hello"}',
  whyNoTable:
    'it is neither JSON Lines nor CSV with a message column. For a plain list, add a first line that says: message',
  faultOfHeader,
  fromCells,
};

/** Reads JSON Lines, a JSON array or CSV, told apart by content. Throws `InvalidInput` with the bad lines. */
export async function readConversations(open: Open, subject: string): Promise<Conversations> {
  const conversations: Conversations = [];
  const lineOfId = new Map<string, number>();
  await readRows(open, subject, FORMAT, (row, line, unit) => {
    // By position and not by line, so that a title or a blank row changes no id.
    const { id = `row-${conversations.length + 1}`, conversation } = readRow(row);
    const first = lineOfId.get(id);
    if (first) throw new Refusal(`${unit} ${first} has the id ${JSON.stringify(id)} too. Give each its own.`);
    lineOfId.set(id, line);
    conversations.push({ id, conversation });
  });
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

function faultOfHeader(columns: string[]): string | undefined {
  const turns = TURN_COLUMNS.find((name) => columns.includes(name));
  if (turns) return `it has a ${turns} column, but a CSV row is one message. Use JSON Lines, or remove it.`;
  try {
    spokenKeyOf(columns);
    return undefined;
  } catch (error) {
    return messageOf(error);
  }
}

/** The header settles which column is the message, even in a row where that cell is empty. */
function fromCells(cells: Row): Row {
  const spoken = spokenKeyOf(Object.keys(cells));
  return { ...cells, [spoken]: null, message: cells[spoken] };
}
