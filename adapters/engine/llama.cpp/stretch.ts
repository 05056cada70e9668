// One run of llama-server's /completion, whole or streamed, with the same text either way.
import { z } from 'zod';
import { parseJson } from '../../../domain/parsing/json.js';
import { brokenOff, call, Rejection, stream } from '../http.js';
import { entries, type Entry } from './logprobs.js';
import { ANY_SEED, type SamplingFields } from './sampling.js';
import type { Line } from './vocabulary.js';

/** What is read of a request here. The rest is passed on. */
export interface Body extends SamplingFields {
  prompt: number[];
  n_cmpl: number;
  ignore_eos: boolean;
  json_schema?: object;
}

/** What the engine wrote before it stopped. */
export interface Stretch {
  text: string;
  isAtLimit: boolean;
  input_tokens: number;
  output_tokens: number;
  cached_tokens: number;
  /** If it stopped at a token, and not at a word that it was given: that one, and all that it wrote with it. */
  stop?: { token: number; written(): Promise<number[]> };
  /** The word that it was given and stopped at. */
  word?: string;
  scored?: { tokens: number[]; given: Entry[] };
}

const ids = z.array(z.int()).default([]);
const completed = z.object({
  content: z.string(),
  tokens: ids,
  stop_type: z.string().optional(),
  stopping_word: z.string().optional(),
  completion_probabilities: entries,
  tokens_evaluated: z.int(),
  tokens_predicted: z.int(),
  timings: z.object({ prompt_n: z.int() }),
});
type Completed = z.output<typeof completed>;
const batch = z.union([completed.transform((only) => [only]), z.array(completed)]);
const piece = z.object({ content: z.string(), tokens: ids, stop: z.boolean(), tokens_predicted: z.int().default(0) });

/** Otherwise each reply repeats the prompt and every setting. */
const FIELDS = { return_tokens: true, response_fields: ['stop', ...Object.keys(completed.shape)] };
/** Builds such as b9222 fail a reply that has a byte which is not UTF-8, and quote it whole. */
const UNPARSED = /^Failed to parse input at pos 0: (.*)$/s;
/** Put before a text, it takes the space that some tokenizers add, and joins no token. */
const LEAD = '\u0001';

export async function writeWhole(line: Line, body: Body): Promise<Stretch[]> {
  try {
    const replies = await call(line.endpoint, '/completion', { ...body, ...FIELDS }, batch, line.signal);
    return replies.map((reply) => stretchOf(reply, () => Promise.resolve(reply.tokens)));
  } catch (error) {
    const text = unparsedIn(error);
    if (text === undefined) throw error;
    if (body.n_cmpl === 1) return [await salvaged(line, body, text)];
    const alone = (index: number): Promise<Stretch[]> => writeWhole(line, { ...reseeded(body, index), n_cmpl: 1 });
    return (await Promise.all(Array.from({ length: body.n_cmpl }, (_, index) => alone(index)))).flat();
  }
}

/**
 * The engine holds back half a character and the start of a stopping word, and never sends them if the reply ends
 * there. Such an end is asked for again, unstreamed.
 */
export async function writeStreamed(line: Line, body: Body, onText: (text: string) => void): Promise<Stretch> {
  let text = '';
  /** A token that ends in half a character is never named. */
  const named: number[] = [];
  let sent = { named: 0, count: 0 };
  /** Up to the last such token, the text has to be tokenized again. */
  let vague = { named: 0, text: '' };
  const tokensUpTo = async (end: number): Promise<number[]> => [
    ...(vague.text ? await tokenizeWithin(line, vague.text) : []),
    ...named.slice(vague.named, end),
  ];
  let last: Completed | undefined;
  const take = (data: string): boolean => {
    const document = parseJson(data);
    const next = piece.safeParse(document).data;
    if (!next) return false;
    if (next.stop) last = completed.safeParse(document).data;
    else named.push(...next.tokens);
    if (!next.content) return true;
    text += next.content;
    if (next.tokens_predicted - sent.count > named.length - sent.named) vague = { named: named.length, text };
    sent = { named: named.length, count: next.tokens_predicted };
    onText(next.content);
    return true;
  };
  try {
    await stream(line.endpoint, '/completion', { ...body, ...FIELDS, stream: true }, take, line.signal);
    if (!last) throw brokenOff();
  } catch (error) {
    if (body.ignore_eos || unparsedIn(error) === undefined) throw error;
  }

  // A measurement is one request, and its text is not read.
  if (last && (body.ignore_eos || !hasUnsent(last, sent.count))) {
    const written = async (): Promise<number[]> => [...(await tokensUpTo(-1)), ...named.slice(-1)];
    return stretchOf({ ...last, content: text, tokens: named }, written);
  }
  const whole = await withItsEnd(line, body, { text, tokens: await tokensUpTo(sent.named), count: sent.count });
  if (whole.text.length > text.length) onText(whole.text.slice(text.length));
  return whole;
}

/** The request for what follows `tokens`, of which the engine counted `count`. There is room for no more. */
export function following<Given extends Body>(body: Given, tokens: number[], count: number): Given {
  return {
    ...reseeded(body, count),
    n_cmpl: 1,
    // It would begin again.
    json_schema: undefined,
    prompt: [...body.prompt, ...tokens.slice(-count)],
    n_predict: body.n_predict - count,
  };
}

export function reseeded<Given extends Body>(body: Given, by: number): Given {
  return body.seed === ANY_SEED ? body : { ...body, seed: body.seed + by };
}

function hasUnsent({ stop_type, stopping_word, tokens_predicted }: Completed, sent: number): boolean {
  if (stop_type === 'limit') return tokens_predicted > sent;
  return stop_type === 'eos' && !stopping_word && tokens_predicted - 1 > sent;
}

async function withItsEnd(
  line: Line,
  body: Body,
  { text, tokens, count }: { text: string; tokens: number[]; count: number },
): Promise<Stretch> {
  // Going on costs a token or two. But a seed's numbers are drawn only from the start, and greed needs the very tokens.
  if (body.temperature === 0 ? tokens.length !== count : body.seed !== ANY_SEED) {
    const [again] = await writeWhole(line, body);
    if (again!.text.startsWith(text)) return again!;
  }
  const [end] = await writeWhole(line, following(body, tokens, count));
  const { stop } = end!;
  return {
    text: text + end!.text,
    isAtLimit: end!.isAtLimit,
    output_tokens: count + end!.output_tokens,
    input_tokens: body.prompt.length,
    cached_tokens: Math.min(end!.cached_tokens, body.prompt.length),
    stop: stop && { token: stop.token, written: async () => [...tokens, ...(await stop.written())] },
  };
}

async function tokenizeWithin(line: Line, text: string): Promise<number[]> {
  const [lead, all] = await Promise.all([line.tokenize(LEAD), line.tokenize(LEAD + text)]);
  return all.slice(lead.length);
}

function stretchOf(reply: Completed, written: () => Promise<number[]>): Stretch {
  const token = reply.stop_type === 'eos' && !reply.stopping_word ? reply.tokens.at(-1) : undefined;
  return {
    text: reply.content,
    isAtLimit: reply.stop_type === 'limit',
    input_tokens: reply.tokens_evaluated,
    output_tokens: reply.tokens_predicted,
    cached_tokens: reply.tokens_evaluated - reply.timings.prompt_n,
    stop: token === undefined ? undefined : { token, written },
    word: reply.stopping_word || undefined,
    scored: { tokens: reply.tokens, given: reply.completion_probabilities },
  };
}

function unparsedIn(error: unknown): string | undefined {
  return error instanceof Rejection ? UNPARSED.exec(error.said)?.[1] : undefined;
}

/** The failure has no counts, so they are those of the text, with one token for each stray byte. */
async function salvaged(line: Line, { prompt, n_predict, ignore_eos }: Body, text: string): Promise<Stretch> {
  const count = ignore_eos ? n_predict : (await tokenizeWithin(line, text.replaceAll('\ufffd', LEAD))).length;
  const counts = { input_tokens: prompt.length, output_tokens: Math.min(count + 1, n_predict), cached_tokens: 0 };
  return { text, isAtLimit: count >= n_predict, ...counts };
}
