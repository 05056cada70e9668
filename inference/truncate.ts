import type { Conversation } from '../domain/chat.js';
import { Refusal } from '../domain/errors.js';
import type { Format } from './format.js';

export interface Tokenizer {
  /** A whole input, with the tokens that go round one. */
  input(text: string): Promise<number[]>;
  count(text: string): Promise<number>;
}

export interface ModelInput {
  text: string;
  tokens: number[];
}

type Message = Conversation['chat_history'][number];

/**
 * Formats a conversation in at most `budget` tokens. Memory may take half, and keeps its start. Then goes the oldest
 * history, then the end of the prompt, and last the start of the newest message. The response template always stays.
 */
export async function fitInput(
  whole: Conversation,
  format: Format,
  tokenizer: Tokenizer,
  budget: number,
): Promise<ModelInput> {
  const attempt = async (conversation: Conversation): Promise<ModelInput | undefined> => {
    const text = format.render(conversation);
    const tokens = await tokenizer.input(text);
    return tokens.length <= budget ? { text, tokens } : undefined;
  };
  const untouched = await attempt(whole);
  if (untouched) return untouched;

  const memory = await mostOf(whole.memory, 'start', async (text) =>
    (await tokenizer.count(text)) <= budget / 2 ? text : undefined,
  );
  const base = { ...whole, memory: memory ?? '' };
  const history = whole.chat_history;
  const withHistory = (chat_history: Message[]): Promise<ModelInput | undefined> => attempt({ ...base, chat_history });

  const recent = await largest(1, history.length, async (count) => {
    const input = await withHistory(history.slice(-count));
    return input && { input, count };
  });
  if (recent) {
    const older = format.byMessage ? undefined : history.at(-recent.count - 1);
    const kept = history.slice(-recent.count);
    const withEndOfOlder =
      older && (await mostOf(older.message, 'end', (message) => withHistory([{ ...older, message }, ...kept]), 1));
    return withEndOfOlder ?? recent.input;
  }

  const newest = history.slice(-1);
  const cutNewest = (message: string): Message[] => newest.map(({ sender }) => ({ sender, message }));
  const bare = { ...base, prompt: '' };
  const input =
    (await mostOf(whole.prompt, 'start', (prompt) => attempt({ ...base, prompt, chat_history: newest }))) ??
    (await mostOf(newest[0]?.message ?? '', 'end', (text) => attempt({ ...bare, chat_history: cutNewest(text) }), 1)) ??
    (await mostOf(newest[0]?.message ?? '', 'end', (text) =>
      attempt({ ...bare, memory: '', chat_history: cutNewest(text) }),
    ));
  if (input) return input;
  throw new Refusal(`The formatter's own text takes more than max_input_tokens (${budget}). Raise that limit.`);
}

/** The result for the longest start or end of `text` that gives one. It never splits a character. */
function mostOf<Result>(
  text: string,
  keep: 'start' | 'end',
  attempt: (text: string) => Promise<Result | undefined>,
  least = 0,
): Promise<Result | undefined> {
  const characters = [...text];
  return largest(least, characters.length, (count) =>
    attempt((keep === 'start' ? characters.slice(0, count) : characters.slice(characters.length - count)).join('')),
  );
}

/** Bisects for the largest number that gives a result. */
async function largest<Result>(
  low: number,
  high: number,
  attempt: (count: number) => Promise<Result | undefined>,
): Promise<Result | undefined> {
  let best: Result | undefined;
  // The whole often fits, so it is tried first.
  for (let count = high; low <= high; count = Math.floor((low + high) / 2)) {
    const result = await attempt(count);
    if (result === undefined) {
      high = count - 1;
    } else {
      best = result;
      low = count + 1;
    }
  }
  return best;
}
