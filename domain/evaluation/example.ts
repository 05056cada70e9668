// One row of a user's file, in any of the shapes that trainers take.
import { z } from 'zod';
import type { Dialogue, Message } from '../inference/dialogue.js';
import { choice } from '../parsing/fields.js';
import { isJsonObject, parseJson } from '../parsing/json.js';
import type { Row } from '../parsing/row-format.js';
import { validate } from '../parsing/validate.js';
import { Refusal } from '../support/errors.js';

export interface Call {
  name: string;
  arguments: unknown;
}

export interface Example extends Pick<Dialogue, 'system' | 'messages' | 'tools'> {
  expected?: string;
  expected_calls?: Call[];
}

/** The keys of a row that the user has named, and a system message for the rows that have none. */
export interface Reading {
  input?: string;
  expected?: string;
  system?: string;
}

const CHAT_KEYS = ['messages', 'conversations', 'conversation'];
const INPUT_KEYS = ['instruction', 'prompt', 'question', 'input', 'text', 'message', 'query'];
const EXPECTED_KEYS = [
  'completion',
  'output',
  'response',
  'answer',
  'expected',
  'label',
  'target',
  'reference',
  'ideal',
  'chosen',
];
export const EXAMPLE_KEYS = [
  ...CHAT_KEYS,
  ...INPUT_KEYS,
  ...EXPECTED_KEYS,
  'context',
  'history',
  'system',
  'system_prompt',
  'tools',
];

const ROLES = {
  system: 'system',
  developer: 'system',
  user: 'user',
  human: 'user',
  assistant: 'assistant',
  gpt: 'assistant',
  tool: 'tool',
  observation: 'tool',
} as const;

/** A table, and some exports, have a list as the text of its JSON. */
const unpacked = (value: unknown): unknown => (typeof value === 'string' ? (parseJson(value) ?? value) : value);

const content = z
  .union([z.string(), z.array(z.object({ text: z.string() }))], 'must be text, or a list of text parts')
  .nullish()
  .transform((given) => (Array.isArray(given) ? given.map(({ text }) => text).join('\n') : (given ?? '')));
const unwrapped = (given: unknown): unknown =>
  isJsonObject(given) && isJsonObject(given.function) ? { ...given, ...given.function } : given;
const jsonObject = z.preprocess(unpacked, z.record(z.string(), z.unknown()));
const call = z.preprocess(
  unwrapped,
  z.object({ id: z.string().nullish(), name: z.string().min(1), arguments: jsonObject.default({}) }),
);
const tool = z.preprocess(
  unwrapped,
  z.object({
    name: z.string().min(1),
    description: z.string().optional(),
    parameters: jsonObject.default({ type: 'object', properties: {} }),
  }),
);
const turn = z.preprocess(
  // ShareGPT's names.
  (given) => (isJsonObject(given) ? { role: given.from, content: given.value, ...given } : given),
  z.object({
    role: choice(Object.keys(ROLES) as [keyof typeof ROLES]).transform((role) => ROLES[role]),
    content,
    tool_calls: z.array(call).nullish(),
    tool_call_id: z.string().nullish(),
  }),
);
type Turn = z.output<typeof turn>;
const turns = z.preprocess(unpacked, z.array(turn));
const extras = z.object({
  system: content,
  system_prompt: content,
  tools: z.preprocess(unpacked, z.array(tool)).default([]),
  history: z.preprocess(unpacked, z.array(z.tuple([z.string(), z.string()]))).default([]),
});

/** Which of a row's keys, or of a table's columns, hold what is asked and what is expected. */
export function keysAmong(keys: string[], named: Reading): { input: string; expected?: string } {
  const one = (names: string[], given: string | undefined, flag: string): string | undefined => {
    if (given !== undefined && !keys.includes(given)) throw new Refusal(`it has no ${given}, which ${flag} names.`);
    const found = given === undefined ? names.filter((name) => keys.includes(name)) : [given];
    if (found.length > 1) throw new Refusal(`it has both ${found[0]} and ${found[1]}. Choose one with ${flag}.`);
    return found[0];
  };
  const free = (names: string[]): string[] => names.filter((name) => name !== named.input && name !== named.expected);
  const isAlpaca = keys.includes('instruction');
  // Sets with `messages` repeat the first as `prompt`, and Alpaca's repeat the whole row as `text`.
  const inputs = keys.some((key) => CHAT_KEYS.includes(key)) ? CHAT_KEYS : isAlpaca ? ['instruction'] : INPUT_KEYS;
  const input = one(free(inputs), named.input, '--input-column');
  if (!input)
    throw new Refusal('it has no messages, prompt or instruction. Name what the model is asked with --input-column.');
  return { input, expected: one(free(EXPECTED_KEYS), named.expected, '--expected-column') };
}

/** Throws a `Refusal` that says what is wrong with the row. */
export function exampleOf(row: Row, named: Reading): Example {
  const keys = keysAmong(Object.keys(row), named);
  // Exports write a missing value as null or as empty text.
  const fields = Object.fromEntries(Object.entries(row).filter(([, value]) => value !== null && value !== ''));
  for (const key of [keys.input, keys.expected]) {
    if (key && !(key in fields)) throw new Refusal(`its ${key} is empty. Fill it in, or delete the row.`);
  }
  const { system, system_prompt, tools, history } = validate(extras, fields, 'The row');
  const turnsAt = (key: string, role: 'user' | 'assistant', text: string): Turn[] => {
    const isChat =
      CHAT_KEYS.includes(key) ||
      (Array.isArray(fields[key]) && isJsonObject(fields[key][0]) && 'role' in fields[key][0]);
    return isChat ? validate(z.object({ [key]: turns }), fields, 'The row')[key]! : [{ role, content: text }];
  };
  const beside = ['context', ...(keys.input === 'instruction' ? ['input'] : [])].filter(
    (key) => key in fields && key !== keys.input && key !== keys.expected,
  );
  const asked = [keys.input, ...beside].map((key) => textOf(fields[key])).join('\n\n');
  const all = [
    ...history.flatMap(([user, assistant]): Turn[] => [
      { role: 'user', content: user },
      { role: 'assistant', content: assistant },
    ]),
    ...turnsAt(keys.input, 'user', asked),
  ];
  const own = all.at(-1)?.role === 'assistant' ? all.pop() : undefined;
  const answer = keys.expected ? turnsAt(keys.expected, 'assistant', textOf(fields[keys.expected])).at(-1) : own;
  if (all.at(-1)?.role !== 'user' && all.at(-1)?.role !== 'tool')
    throw new Refusal(
      "it has no turn for the model to answer. End it with a user's message, or with one answer to that.",
    );
  if (answer && !answer.content.trim() && !answer.tool_calls?.length)
    throw new Refusal('its answer is empty. Fill it in, or delete the row.');

  const systems = [system, system_prompt, ...all.filter(({ role }) => role === 'system').map((each) => each.content)];
  return {
    system: [...new Set(systems)].filter(Boolean).join('\n\n') || (named.system ?? ''),
    messages: messagesOf(all),
    tools,
    ...(answer && { expected: answer.content }),
    ...(answer?.tool_calls?.length && { expected_calls: answer.tool_calls.map(({ id, ...made }) => made) }),
  };
}

function textOf(value: unknown): string {
  return typeof value === 'string' ? value : JSON.stringify(value);
}

/** Training sets often give calls no ids, and then their results follow in order. */
function messagesOf(all: Turn[]): Message[] {
  const unanswered: string[] = [];
  let made = 0;
  return all.flatMap(({ role, content, tool_calls, tool_call_id }): Message | [] => {
    if (role === 'system') return [];
    if (role === 'tool') return { role, content, tool_call_id: tool_call_id ?? unanswered.shift() ?? '' };
    if (role === 'user' || !tool_calls?.length) return { role, content };
    const calls = tool_calls.map(({ id, name, arguments: given }) => ({
      id: id ?? `call${String(++made).padStart(5, '0')}`,
      name,
      arguments: JSON.stringify(given),
    }));
    unanswered.splice(0, Infinity, ...calls.map(({ id }) => id));
    return { role, content, tool_calls: calls };
  });
}
