// llama-server gives no log probabilities for a prompt, and none for a token that ends in half a character. Each of
// those is had by asking for one token after all that came before it, which the engine has in its cache.
import { z } from 'zod';
import type { ScoredToken, TokenLogprob } from '../../../domain/inference/dialogue.js';
import { EngineError, type ScoreRequest } from '../engine.js';
import { call } from '../http.js';
import { detokenize, type Line } from './vocabulary.js';

const scored = z.object({ id: z.int(), bytes: z.array(z.int()), logprob: z.number() });
type Scored = z.output<typeof scored>;
/** An entry's `bytes` are those that were sent with it, which may be other tokens' too. A listed token's are its own. */
export const entries = z.array(scored.extend({ top_logprobs: z.array(scored) })).default([]);
export type Entry = z.output<typeof entries>[number];
const oneToken = z.object({ completion_probabilities: entries });

/** The most that a request may ask for. A token that was sampled is nearly always among them. */
export const LISTED = 20;
const WIDER_LISTS = [256, 8192, 2 ** 24];
const CERTAIN = 1000;
/** What OpenAI gives for a probability that rounds to nothing. */
const LEAST = -9999;

export async function scorePrompt(line: Line, { prompt, from, top }: ScoreRequest): Promise<TokenLogprob[]> {
  const firsts = from === 0 ? [await detokenize(line, prompt.slice(0, 1))] : [];
  const all = firsts.map((token): TokenLogprob => ({
    token,
    bytes: [...Buffer.from(token)],
    logprob: NaN,
    top_logprobs: [],
  }));
  for (let at = Math.max(1, from); at < prompt.length; at++) {
    const entry = await scoreNext(line, prompt.slice(0, at), prompt[at]!, top);
    const spelling = entry.bytes.length > 0 ? undefined : await detokenize(line, [entry.id]);
    all.push({ ...logprobOf(entry, top), ...(spelling && { token: spelling, bytes: [...Buffer.from(spelling)] }) });
  }
  return all;
}

/** One for each of `tokens`, which the engine wrote after `prompt` and gave `given` for. */
export async function scoreWritten(
  line: Line,
  { prompt, tokens, given }: { prompt: number[]; tokens: number[]; given: Entry[] },
  top: number,
): Promise<TokenLogprob[]> {
  const spellings = new Map(given.flatMap((entry) => entry.top_logprobs.map(({ id, bytes }) => [id, bytes])));
  const all: TokenLogprob[] = [];
  let tail: number[] = [];
  let next = 0;
  for (const [at, id] of tokens.entries()) {
    const again = (): Promise<Entry> => scoreNext(line, [...prompt, ...tokens.slice(0, at)], id, top);
    const asked = spellings.has(id) ? undefined : await again();
    const bytes = asked?.bytes ?? spellings.get(id)!;
    tail = [...tail, ...bytes].slice(-3);
    const own = endsInHalfCharacter(tail) ? undefined : given[next++];
    all.push(logprobOf({ ...(own?.id === id ? own : (asked ?? (await again()))), bytes }, top));
  }
  return all;
}

async function scoreNext(line: Line, before: number[], token: number, top: number): Promise<Entry> {
  const after = async (forced: number, n_probs: number): Promise<Entry | undefined> => {
    const forcing = { logit_bias: [[forced, CERTAIN]], samplers: ['temperature'], temperature: 0, mirostat: 0 };
    const body = { prompt: before, n_predict: 1, n_probs, ...forcing, response_fields: Object.keys(oneToken.shape) };
    return (await call(line.endpoint, '/completion', body, oneToken, line.signal)).completion_probabilities[0];
  };
  const direct = await after(token, Math.max(top, 1));
  if (direct) return direct;
  // The list is the same whichever token is then written.
  const whole = (await line.tokenize('a')).at(-1)!;
  for (const length of WIDER_LISTS) {
    const top_logprobs = (await after(whole, length))?.top_logprobs ?? [];
    const listed = top_logprobs.find(({ id }) => id === token);
    if (listed) return { ...listed, top_logprobs };
  }
  throw new EngineError(`the engine gave no log probability for token ${token}`, false);
}

function endsInHalfCharacter(lastThree: number[]): boolean {
  const lengthBegunBy = (byte: number): number => (byte >= 0xf8 ? 0 : Math.clz32(~(byte << 24)));
  return lastThree.some((byte, at) => lengthBegunBy(byte) > lastThree.length - at);
}

function logprobOf(entry: Entry, top: number): TokenLogprob {
  return { ...tokenOf(entry), top_logprobs: entry.top_logprobs.slice(0, top).map(tokenOf) };
}

function tokenOf({ bytes, logprob }: Scored): ScoredToken {
  return { token: Buffer.from(bytes).toString(), bytes, logprob: Math.max(logprob, LEAST) };
}
