import { z } from 'zod';
import { conversation, turn as chatTurn, type Conversation } from '../../inference/chat.js';
import type { Row } from '../../parsing/row-format.js';
import { Refusal } from '../../support/errors.js';
import { choice } from '../../parsing/fields.js';
import { validate } from '../../parsing/validate.js';

const SPOKEN_KEYS = ['chat_history', 'messages', 'message'];
const MESSAGE_ALIASES = ['prompt', 'text', 'question'];
const PERSONA_KEYS = ['memory', 'bot_name', 'user_name'];
const SYSTEM_KEYS = ['system', 'system_prompt', 'system_message'];
export const ROW_KEYS = ['id', ...SPOKEN_KEYS, ...MESSAGE_ALIASES, ...PERSONA_KEYS, ...SYSTEM_KEYS];

const { chat_history, ...setting } = conversation.shape;
const turn = z.object(chatTurn.shape);
const textParts = z.array(z.object({ type: choice(['text', 'input_text', 'output_text']), text: z.string() }));
const content = z
  .union([z.string(), textParts], 'must be text, or a list of text parts')
  .transform((given) => (typeof given === 'string' ? given : given.map(({ text }) => text).join('\n')));
const openAiMessage = z.object({ role: choice(['system', 'developer', 'user', 'assistant']), content });

const heading = z.object({
  id: z.union([z.string().trim().min(1).max(200), z.int()], 'must be text or a whole number').optional(),
  ...setting,
});
const withSystem = z.object(Object.fromEntries(SYSTEM_KEYS.map((key) => [key, content.optional()])));
const withHistory = z.object({ chat_history: z.array(turn) });
const withMessages = z.object({ messages: z.array(openAiMessage) });
const withMessage = z.object({ message: turn.shape.message });

/** Which of a row's keys, or of a table's columns, holds what is said. */
export function spokenKeyOf(keys: string[]): string {
  const among = (names: string[]): string[] => names.filter((name) => keys.includes(name));
  const explicit = among(SPOKEN_KEYS);
  if (explicit.length > 1) throw new Refusal(`it has ${explicit.join(' and ')}. Keep one.`);
  if (explicit[0]) return explicit[0];
  const [alias, ...others] = among(MESSAGE_ALIASES);
  if (!alias) throw new Refusal('it has no message. Put what the user says under that name.');
  // Beside a persona, `prompt` may as well be the scene of a conversation whose turns are missing.
  const rivals = alias === 'prompt' && others.length === 0 ? among(PERSONA_KEYS) : others;
  if (rivals.length > 0)
    throw new Refusal(`it has ${alias} and ${rivals[0]} but no message. Give what the user says that name.`);
  return alias;
}

/** One row of a user's file, in any of its shapes. Throws a `Refusal` that says what is wrong with it. */
export function readRow(row: Row): { id: string | undefined; conversation: Conversation } {
  const fields = fieldsOf(row);
  const key = spokenKeyOf(Object.keys(fields));
  // Training sets that have `messages` repeat the first of them as `prompt`.
  const prompt = key === 'prompt' || key === 'messages' ? undefined : fields.prompt;
  const { id, ...scene } = validate(heading, { ...fields, prompt }, 'The row');
  const { bot_name, user_name } = scene;
  if (bot_name === user_name) throw new Refusal('bot_name and user_name are the same. Change one.');

  const memories = [scene.memory];
  let turns: Conversation['chat_history'];
  if (key === 'chat_history') {
    turns = validate(withHistory, fields, 'The row').chat_history;
    checkSenders(turns, bot_name, 'bot_name' in fields);
  } else if (key === 'messages') {
    const { system, spoken } = splitMessages(validate(withMessages, fields, 'The row').messages);
    memories.push(...system);
    turns = spoken.map(({ role, message }) => ({ sender: role === 'user' ? user_name : bot_name, message }));
  } else turns = [{ sender: user_name, ...validate(withMessage, { message: fields[key] }, 'The row') }];
  // Some sets have the system message in both places.
  const beside = new Set(Object.values(validate(withSystem, fields, 'The row')));
  memories.splice(1, 0, ...[...beside].flatMap((text) => (text && !memories.includes(text) ? text : [])));
  scene.memory = memories.filter(Boolean).join('\n\n');

  const chat_history = turns.slice(0, turns.findLastIndex(({ sender }) => sender !== bot_name) + 1);
  const last = chat_history.at(-1);
  if (!last) throw new Refusal('the user says nothing in it. Add a turn for the model to answer.');
  if (!last.message.trim()) throw new Refusal("the user's last message is empty. Fill it in, or delete the row.");
  return { id: id?.toString(), conversation: validate(conversation, { ...scene, chat_history }, 'The row') };
}

/** Exports write a missing value as null or as empty text. */
function fieldsOf(row: Row): Row {
  const fields: Row = {};
  let blank: string | undefined;
  for (const [key, value] of Object.entries(row)) {
    if (value !== null && value !== '') fields[key] = value;
    else if (SPOKEN_KEYS.includes(key)) blank = key;
  }
  // Or else the row's scene, its `prompt`, would pass for the message.
  if (blank && !SPOKEN_KEYS.some((key) => key in fields))
    throw new Refusal(`its ${blank} is empty. Fill it in, or delete the row.`);
  return fields;
}

/** Otherwise the bot's turns would silently pass for the user's. */
function checkSenders(turns: Conversation['chat_history'], bot: string, isNamed: boolean): void {
  const senders = new Set(turns.map(({ sender }) => sender));
  const folded = (name: string): string => name.normalize('NFKC').trim().toLowerCase();
  const misspelt = [...senders].some((sender) => sender !== bot && folded(sender) === folded(bot));
  if (misspelt || (!isNamed && senders.size > 1 && !senders.has(bot)))
    throw new Refusal("it is not clear which sender is the bot. Set bot_name to that sender's exact name.");
}

function splitMessages(messages: z.output<typeof openAiMessage>[]): {
  system: string[];
  spoken: { role: string; message: string }[];
} {
  const all = messages.map(({ role, content: message }) => ({ role, message }));
  const spoken = all.filter(({ role }) => role === 'user' || role === 'assistant');
  const system = all.slice(0, all.length - spoken.length);
  if (spoken[0] && system.includes(spoken[0]))
    throw new Refusal('a system message comes after the first turn. Move it to the start.');
  return { system: system.map(({ message }) => message), spoken };
}
