import { randomInt } from 'node:crypto';
import OpenAI from 'openai';
import type { ChatCompletionMessageParam as Message } from 'openai/resources';
import { PASSAGES } from '../../jobs/quality/passages.js';
import { median, repeat, secondsOf } from '../figures.js';

/** Anything that speaks OpenAI's protocol. */
export interface Server {
  url: string;
  model: string;
  key?: string;
}

export interface Timed {
  text: string;
  first_token: number;
  /** Tokens a second, after the first. */
  writing: number;
  input_tokens: number;
  output_tokens: number;
}

export interface Speeds {
  /** The long prompt's tokens, over the time to its first token. */
  prompt: number;
  first_token: number;
  one_chat: number;
  eight_chats: number;
  second_turn: number;
  long_chat: number;
}

export const PROMPT_TOKENS = 512;
export const REPLY_TOKENS = 32;
/** One takes under a second, which is too little on a machine whose speed drifts. */
export const CHATS_ALONE = 3;
const TOPICS = ['a lighthouse', 'a baker', 'a lost dog', 'a river', 'an old clock', 'a gardener', 'a train', 'a kite'];

export async function ask({ url, model, key = 'none' }: Server, messages: Message[]): Promise<Timed> {
  const client = new OpenAI({ baseURL: `${url}/v1`, apiKey: key, maxRetries: 0, timeout: 3_600_000 });
  const began = performance.now();
  const stream = await client.chat.completions.create({
    model,
    messages,
    max_tokens: REPLY_TOKENS,
    temperature: 0,
    stream: true,
    stream_options: { include_usage: true },
  });
  const times: number[] = [];
  let text = '';
  let usage: OpenAI.CompletionUsage | null | undefined;
  for await (const chunk of stream) {
    const piece = chunk.choices[0]?.delta.content;
    if (piece) times.push((performance.now() - began) / 1000);
    text += piece ?? '';
    usage ??= chunk.usage;
  }
  const [first = NaN] = times;
  if (!usage || times.length < REPLY_TOKENS / 4) throw new Error(`${url} wrote too little to time: ${text}`);
  const writing = (times.length - 1) / (times.at(-1)! - first);
  return {
    text,
    first_token: first,
    writing,
    input_tokens: usage.prompt_tokens,
    output_tokens: usage.completion_tokens,
  };
}

/** It begins with a new number, so that no server has read it before. */
function opening(request: string): Message[] {
  return [
    { role: 'system', content: `${randomInt(100_000, 1_000_000)}. You write stories.` },
    { role: 'user', content: request },
  ];
}

export function shortChat(topic = TOPICS[0]): Message[] {
  return opening(`Write a long story about ${topic}.`);
}

function longChat(words: number): Message[] {
  const text = PASSAGES.join(' ').split(/\s+/).slice(0, words).join(' ');
  return opening(`${text}\n\nWrite a long story that these notes suggest to you.`);
}

/** How many words make a prompt of 512 tokens, give or take two. It also warms the server up. */
export async function wordsOfLongPrompt(server: Server): Promise<number> {
  let words = 400;
  for (let tries = 0; tries < 10; tries++) {
    const { input_tokens } = await ask(server, longChat(words));
    if (Math.abs(input_tokens - PROMPT_TOKENS) <= 2) return words;
    words += Math.round((PROMPT_TOKENS - input_tokens) / 1.25);
  }
  throw new Error(`No number of words gives ${PROMPT_TOKENS} tokens`);
}

export async function speedsOf(server: Server, words: number): Promise<Speeds> {
  // Ollama unloads a model that has been idle for five minutes.
  await ask(server, shortChat());
  const alone = await repeat(CHATS_ALONE, () => ask(server, shortChat()));

  const messages = longChat(words);
  const long = await ask(server, messages);
  if (Math.abs(long.input_tokens - PROMPT_TOKENS) > 4)
    throw new Error(`${server.url} read ${long.input_tokens} tokens`);
  messages.push(
    { role: 'assistant', content: long.text },
    { role: 'user', content: 'Go on with the story, at length.' },
  );
  const second = await ask(server, messages);

  let replies: Timed[] = [];
  const seconds = await secondsOf(async () => {
    replies = await Promise.all(TOPICS.map((topic) => ask(server, shortChat(topic))));
  });
  return {
    prompt: long.input_tokens / long.first_token,
    first_token: long.first_token,
    one_chat: median(alone.map(({ writing }) => writing)),
    eight_chats: replies.reduce((sum, { output_tokens }) => sum + output_tokens, 0) / seconds,
    second_turn: second.first_token,
    long_chat: second.writing,
  };
}
