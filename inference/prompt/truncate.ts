import { userSays, type Conversation } from '../../domain/inference/chat.js';
import { Refusal } from '../../domain/support/errors.js';
import { characterAt } from './characters.js';
import type { PromptFormat } from './format.js';
import { longestFit, type Limits, type Sized } from './longest-fit.js';

export interface Tokenizer {
  /** A whole input, with the tokens that go round one. */
  input(text: string): Promise<number[]>;
  count(text: string): Promise<number>;
}

export interface ModelInput {
  text: string;
  tokens: number[];
  truncated: boolean;
}

type Message = Conversation['chat_history'][number];

/** About what a formatter puts round a message. */
const CHARACTERS_A_TURN = 12;

/**
 * Formats a conversation in at most `budget` tokens. Memory may take half, and keeps its start. Then goes the oldest
 * history, then the end of the prompt, then more of the memory, and last the start of the newest message. The response template always stays.
 */
export async function fitInput(
  whole: Conversation,
  format: PromptFormat,
  tokenizer: Tokenizer,
  budget: number,
): Promise<ModelInput> {
  const history = whole.chat_history;
  const encode = async (conversation: Conversation): Promise<ModelInput> => {
    const text = await format.render(conversation);
    return { text, tokens: await tokenizer.input(text), truncated: true };
  };
  const newest = (count: number): Message[] => history.slice(history.length - count);
  const sizes = [0];
  for (const { message } of history.toReversed()) sizes.push(sizes.at(-1)! + message.length + CHARACTERS_A_TURN);
  const mostRecent = (base: Conversation): Promise<{ result: ModelInput; count: number } | undefined> =>
    longestFit(
      { length: history.length, upTo: (count) => sizes[count]! },
      { budget, least: Math.min(1, history.length), besides: base.memory.length + base.prompt.length },
      (count) => encode({ ...base, chat_history: newest(count) }),
    );

  let recent = await mostRecent(whole);
  if (recent?.count === history.length) return { ...recent.result, truncated: false };
  const base = { ...whole, memory: await startWithin(whole.memory, budget / 2, tokenizer) };
  if (base.memory !== whole.memory) recent = await mostRecent(base);

  if (recent) {
    const older = format.byMessage ? undefined : history.at(-recent.count - 1);
    const kept = newest(recent.count);
    const limits = { budget, least: 1, besides: recent.result.text.length + CHARACTERS_A_TURN };
    const withEndOfOlder =
      older &&
      (await mostOf(older.message, 'end', limits, (message) =>
        encode({ ...base, chat_history: [{ ...older, message }, ...kept] }),
      ));
    return withEndOfOlder ?? recent.result;
  }

  const last = history.slice(-1);
  const limits = (least: number): Limits => ({ budget, least, besides: CHARACTERS_A_TURN });
  const withEndOfLast = (memory: string, least: number): Promise<ModelInput | undefined> =>
    mostOf(last[0]?.message ?? '', 'end', limits(least), (message) =>
      encode({ ...base, memory, prompt: '', chat_history: last.map(({ sender }) => ({ sender, message })) }),
    );
  const input =
    (await mostOf(whole.prompt, 'start', limits(0), (prompt) => encode({ ...base, prompt, chat_history: last }))) ??
    (await mostOf(base.memory, 'start', limits(0), (memory) =>
      encode({ ...base, memory, prompt: '', chat_history: last }),
    )) ??
    (await withEndOfLast(base.memory, 1)) ??
    (await withEndOfLast('', 0));
  if (input) return input;
  throw new Refusal(`The formatter's own text takes more than max_input_tokens (${budget}). Raise that limit.`);
}

/** Before there is an engine to count tokens. A word takes at least one, so this refuses only what is sure not to fit. */
export async function refuseIfNoMessageFits(format: PromptFormat, budget: number): Promise<void> {
  // Some templates put a long system message in place of an empty memory.
  const texts = await Promise.all(['', 'a'].map(async (memory) => format.render({ ...userSays('a'), memory })));
  const least = Math.min(...texts.map((text) => text.trim().split(/\s+/).length));
  if (least > budget) {
    throw new Refusal(
      `max_input_tokens (${budget}) leaves no room for a message: the shortest prompt has at least ${least} tokens. Raise that limit.`,
    );
  }
}

async function startWithin(whole: string, budget: number, tokenizer: Tokenizer): Promise<string> {
  if (!whole) return whole;
  const start = await mostOf(whole, 'start', { budget, least: 1, besides: 0 }, async (text) => ({
    text,
    tokens: { length: await tokenizer.count(text) },
  }));
  return start?.text ?? '';
}

/** The result for the longest start or end of `text` that fits. It splits no character, be that a flag or a family. */
async function mostOf<Result extends Sized>(
  text: string,
  keep: 'start' | 'end',
  limits: Limits,
  attempt: (text: string) => Promise<Result>,
): Promise<Result | undefined> {
  const cut = (length: number): string => {
    if (length === 0 || length === text.length) return text.slice(0, length);
    if (keep === 'start') return text.slice(0, characterAt(text, length).start);
    return text.slice(characterAt(text, text.length - length - 1).end);
  };
  const outermost = text && characterAt(text, keep === 'start' ? 0 : text.length - 1);
  const least = limits.least && (outermost ? outermost.end - outermost.start : 1);
  const fit = await longestFit({ length: text.length, upTo: (count) => count }, { ...limits, least }, (length) =>
    attempt(cut(length)),
  );
  return fit?.result;
}
