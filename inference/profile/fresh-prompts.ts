import { randomInt } from 'node:crypto';
import { EngineError } from '../../adapters/engine/engine.js';
import { freshConversation } from '../latency/fresh-conversation.js';
import { frameOf, type Tokenize } from '../served.js';

const SPARE_WORDS = 1000;

/**
 * Returns a maker of prompts of exactly `length` tokens, which needs the engine no more. Each is the tokenizer's
 * opening, a token of its own, and a stretch of chat. First tokens recur only once the vocabulary is used up.
 */
export async function freshPrompts(
  tokenize: Tokenize,
  length: number,
  { closed }: { closed: boolean },
): Promise<() => number[]> {
  const messages = freshConversation(length + SPARE_WORDS).chat_history.map(({ message }) => message);
  const text = await tokenize(messages.join(' '), false);
  if (text.length === 0) throw new EngineError('the engine made no tokens of a text', false);
  const frame = await frameOf(tokenize);
  const closing = closed ? frame.closing : [];
  const [before, after] = frame.opening.length + closing.length < length ? [frame.opening, closing] : [[], []];
  const firsts = shuffledRange(text);

  let made = 0;
  return () => {
    const prompt = [...before, firsts[made++ % firsts.length]!];
    for (let at = randomInt(text.length); prompt.length < length - after.length; at++) {
      prompt.push(text[at % text.length]!);
    }
    return prompt.concat(after);
  };
}

/** Every id from the lowest of `tokens` to the highest: all are in the vocabulary, whose size is not known here. */
function shuffledRange(tokens: number[]): number[] {
  const lowest = tokens.reduce((a, b) => Math.min(a, b));
  const highest = tokens.reduce((a, b) => Math.max(a, b));
  const ids = Array.from({ length: highest - lowest + 1 }, (_, index) => lowest + index);
  for (let index = ids.length - 1; index > 0; index--) {
    const other = randomInt(index + 1);
    [ids[index], ids[other]] = [ids[other]!, ids[index]!];
  }
  return ids;
}
