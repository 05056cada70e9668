import type { Completion, CompletionRequest } from '../engine.js';
import { wellFormed } from '../http.js';
import {
  ANY_SEED,
  following,
  reseeded,
  writeStreamed,
  writeWhole,
  type Body,
  type Line,
  type Stretch,
} from './stretch.js';
import { StoppedText } from './stopped-text.js';

/** In the order of vLLM and transformers. Those left out are off, whatever a GGUF file's own defaults say. */
const SAMPLERS = ['penalties', 'temperature', 'top_k', 'top_p', 'min_p'];

type Request = Body & { stop: string[] };

export async function writeReplies(line: Line, request: CompletionRequest): Promise<Completion[]> {
  const body = bodyOf(request);
  if (request.onText) return [await writeReply(line, body, request)];
  const firsts = await writeWhole(line, body);
  return Promise.all(firsts.map((first, index) => writeReply(line, reseeded(body, index), request, first)));
}

/** llama.cpp stops at any token with a name such as `</s>`, and cannot be told not to. It is then asked to go on. */
async function writeReply(
  line: Line,
  whole: Request,
  { onText, textPast }: CompletionRequest,
  given?: Stretch,
): Promise<Completion> {
  // The engine stops at these words too. It misses one that spans two stretches, or shares a token with half a character.
  const text = new StoppedText(whole.stop, onText);
  const write = async (body: Request, written?: Stretch): Promise<Stretch> => {
    if (onText) return writeStreamed(line, body, (piece) => text.add(piece));
    const stretch = written ?? (await writeWhole(line, body))[0]!;
    text.add(stretch.text);
    return stretch;
  };

  let body = whole;
  let stretch = await write(body, given);
  const { input_tokens, cached_tokens } = stretch;
  let { output_tokens, isAtLimit } = stretch;
  while (stretch.stop && !text.isStopped) {
    const past = await textPast?.(stretch.stop.token);
    if (past === undefined) break;
    text.add(past);
    isAtLimit = output_tokens >= whole.n_predict;
    if (isAtLimit || text.isStopped) break;
    body = following(body, await stretch.stop.written(), stretch.output_tokens);
    stretch = await write(body);
    output_tokens += stretch.output_tokens;
    isAtLimit = stretch.isAtLimit;
  }
  const finish_reason = isAtLimit && !text.isStopped ? 'length' : 'stop';
  return { text: text.end(), finish_reason, input_tokens, output_tokens, cached_tokens };
}

function bodyOf(request: CompletionRequest): Request {
  const { prompt, params, count = 1, seed = ANY_SEED, prompt_cache, ignore_end = false, end_tokens = [] } = request;
  const body = {
    prompt,
    n_cmpl: count,
    seed,
    samplers: SAMPLERS,
    mirostat: 0,
    n_predict: params.max_output_tokens,
    temperature: params.temperature,
    top_p: params.top_p,
    min_p: params.min_p,
    top_k: params.top_k,
    presence_penalty: params.presence_penalty,
    frequency_penalty: params.frequency_penalty,
    repeat_penalty: 1,
    // The penalties see this many tokens back, which must cover the reply.
    repeat_last_n: params.max_output_tokens,
    stop: ignore_end ? [] : [...new Set([...params.stopping_words, ...end_tokens])].map(wellFormed),
    // A special token has no text to match, unless it is listed here.
    preserved_tokens: end_tokens,
    ignore_eos: ignore_end,
    cache_prompt: prompt_cache,
  };
  return body;
}
