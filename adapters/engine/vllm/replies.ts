// vLLM's routes that write. It gives a token's text and not its bytes.
import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import type { ScoredToken, TokenLogprob } from '../../../domain/inference/dialogue.js';
import { parseJson } from '../../../domain/parsing/json.js';
import type { Endpoint } from '../../runtime/runtime.js';
import type { Answer, ChatRequest, Completion, CompletionRequest, ScoreRequest } from '../engine.js';
import { brokenOff, call, stream, wellFormed } from '../http.js';
import { askChat, askWhole, promptFields } from '../openai-chat.js';

const END_OF_STREAM = '[DONE]';

const usage = z.object({
  prompt_tokens: z.int(),
  completion_tokens: z.int(),
  prompt_tokens_details: z.object({ cached_tokens: z.int().nullish() }).nullish(),
});
const columns = z.object({
  tokens: z.array(z.string()),
  token_logprobs: z.array(z.number().nullable()),
  top_logprobs: z.array(z.record(z.string(), z.number()).nullable()),
});
const choice = z.object({
  text: z.string(),
  finish_reason: z.string().nullish(),
  stop_reason: z.union([z.string(), z.int()]).nullish(),
  token_ids: z.array(z.int()).nullish(),
  logprobs: columns.nullish(),
});
type Choice = z.output<typeof choice>;
const completed = z.object({ choices: z.array(choice).min(1), usage });
/** The last has no choice, and only it has the usage. */
const streamed = z.object({ choices: z.array(choice), usage: usage.nullish() });
const scored = z.object({ token: z.string(), bytes: z.array(z.int()).nullable(), logprob: z.number() });
const scoredChat = z.object({
  choices: z.tuple([
    z.object({ logprobs: z.object({ content: z.array(scored.extend({ top_logprobs: z.array(scored) })) }) }),
  ]),
});

/** vLLM matches words against text from which special tokens are already gone, so it is given those as tokens. */
export interface Ends {
  tokens: number[];
  words: string[];
}

export async function complete(
  endpoint: Endpoint,
  request: CompletionRequest,
  ends: Ends,
  signal?: AbortSignal,
): Promise<Completion[]> {
  const { prompt, params, count = 1, prompt_cache, ignore_end = false, onText, json_schema, top_logprobs } = request;
  const body = {
    ...samplingFields(request, ends),
    prompt,
    add_special_tokens: false,
    n: count,
    // The usage counts all the replies together.
    ...(count > 1 && { return_token_ids: true }),
    stop: ignore_end ? [] : [...new Set([...params.stopping_words, ...ends.words])].map(wellFormed),
    ignore_eos: ignore_end,
    // vLLM goes on past an end token by writing it, and a reply of nothing else would seem empty.
    skip_special_tokens: !ignore_end,
    // Cached prompts are found by a hash that includes this.
    ...(!prompt_cache && { cache_salt: randomUUID() }),
    ...(json_schema && { structured_outputs: { json: json_schema } }),
    logprobs: top_logprobs,
  };
  if (onText) return [await streamCompletion(endpoint, body, onText, signal)];
  const reply = await call(endpoint, '/v1/completions', body, completed, signal);
  return reply.choices.map((each) => {
    const completion_tokens = each.token_ids?.length ?? reply.usage.completion_tokens / count;
    const logprobs = each.logprobs && logprobsOf(each.logprobs, top_logprobs ?? 0);
    return { ...completionOf(each, { ...reply.usage, completion_tokens }), ...(logprobs && { logprobs }) };
  });
}

export async function scorePrompt(
  endpoint: Endpoint,
  { prompt, from, top }: ScoreRequest,
  signal?: AbortSignal,
): Promise<TokenLogprob[]> {
  const body = { prompt, add_special_tokens: false, echo: true, max_tokens: 0, logprobs: top };
  const shape = z.object({ choices: z.tuple([z.object({ logprobs: columns })]) });
  return logprobsOf((await call(endpoint, '/v1/completions', body, shape, signal)).choices[0].logprobs, top).slice(
    from,
  );
}

export async function chat(
  endpoint: Endpoint,
  request: ChatRequest,
  ends: Ends,
  signal?: AbortSignal,
): Promise<Answer> {
  const { top_logprobs } = request;
  const counting = { stream_options: { continuous_usage_stats: true } };
  const body = { ...promptFields(request), ...samplingFields(request, ends), stop: ends.words, ...counting };
  if (top_logprobs === undefined) return askChat(endpoint, body, request, signal);
  const scoring = { ...body, logprobs: true, top_logprobs };
  const [answer, { choices }] = await askWhole(endpoint, scoring, request, scoredChat, signal);
  return { ...answer, logprobs: choices[0].logprobs.content };
}

function samplingFields({ params, seed, logit_bias }: CompletionRequest | ChatRequest, ends: Ends): object {
  return {
    seed,
    max_tokens: params.max_output_tokens,
    temperature: params.temperature,
    top_p: params.top_p,
    min_p: params.min_p,
    top_k: params.top_k,
    presence_penalty: params.presence_penalty,
    frequency_penalty: params.frequency_penalty,
    repetition_penalty: 1,
    logit_bias,
    ...(ends.tokens.length > 0 && { stop_token_ids: ends.tokens }),
  };
}

async function streamCompletion(
  endpoint: Endpoint,
  body: object,
  onText: (text: string) => void,
  signal?: AbortSignal,
): Promise<Completion> {
  let whole: Choice = { text: '' };
  let used: z.output<typeof usage> | null | undefined;
  const take = (data: string): boolean => {
    if (data === END_OF_STREAM) return true;
    const chunk = streamed.safeParse(parseJson(data)).data;
    if (!chunk) return false;
    const [piece] = chunk.choices;
    if (piece) whole = { ...(piece.finish_reason ? piece : whole), text: whole.text + piece.text };
    if (piece?.text) onText(piece.text);
    used = chunk.usage ?? used;
    return true;
  };
  const json = { ...body, stream: true, stream_options: { include_usage: true } };
  await stream(endpoint, '/v1/completions', json, take, signal);
  if (!used) throw brokenOff();
  return completionOf(whole, used);
}

function completionOf({ text, finish_reason: finish, stop_reason }: Choice, used: z.output<typeof usage>): Completion {
  // An engine that is shutting down ends its replies with `abort`, and a 200.
  if (!finish || finish === 'abort') throw brokenOff();
  return {
    text,
    finish_reason: finish === 'length' ? 'length' : 'stop',
    ...(typeof stop_reason === 'string' && { stopping_word: stop_reason }),
    input_tokens: used.prompt_tokens,
    output_tokens: used.completion_tokens,
    cached_tokens: used.prompt_tokens_details?.cached_tokens ?? 0,
  };
}

/** vLLM's lists also have the token that was written, wherever it ranks. */
function logprobsOf({ tokens, token_logprobs, top_logprobs }: z.output<typeof columns>, top: number): TokenLogprob[] {
  const scoredAs = (token: string, logprob: number): ScoredToken => ({
    token,
    bytes: [...Buffer.from(token)],
    logprob,
  });
  return tokens.map((token, at) => {
    const listed = Object.entries(top_logprobs[at] ?? {}).sort((a, b) => b[1] - a[1]);
    const likeliest = listed.slice(0, top).map(([other, logprob]) => scoredAs(other, logprob));
    return { ...scoredAs(token, token_logprobs[at] ?? NaN), top_logprobs: likeliest };
  });
}
