import type { TokenLogprob } from '../../../domain/inference/dialogue.js';
import type { Completion, CompletionRequest } from '../engine.js';
import { wellFormed } from '../http.js';
import { StoppedText } from '../stopped-text.js';
import { scoreWritten } from './logprobs.js';
import { samplingFields } from './sampling.js';
import { following, reseeded, writeStreamed, writeWhole, type Body, type Stretch } from './stretch.js';
import type { Line } from './vocabulary.js';

type Request = Body & { stop: string[] };

export async function writeReplies(line: Line, request: CompletionRequest): Promise<Completion[]> {
  const body = await bodyOf(line, request);
  if (request.onText) return [await writeReply(line, body, request)];
  const firsts = await writeWhole(line, body);
  return Promise.all(firsts.map((first, index) => writeReply(line, reseeded(body, index), request, first)));
}

/** llama.cpp stops at any token with a name such as `</s>`, and cannot be told not to. It is then asked to go on. */
async function writeReply(
  line: Line,
  whole: Request,
  { onText, textPast, top_logprobs }: CompletionRequest,
  given?: Stretch,
): Promise<Completion> {
  // The engine stops at these words too. It misses one that spans two stretches, or shares a token with half a character.
  const text = new StoppedText(whole.stop, onText);
  let logprobs: TokenLogprob[] = [];
  const write = async (body: Request, written?: Stretch): Promise<Stretch> => {
    if (onText) return writeStreamed(line, body, (piece) => text.add(piece));
    const stretch = written ?? (await writeWhole(line, body))[0]!;
    // The engine has cut its text before the word.
    text.add(stretch.text + (stretch.word ?? ''));
    if (top_logprobs !== undefined && stretch.scored) {
      logprobs = logprobs.concat(await scoreWritten(line, { prompt: body.prompt, ...stretch.scored }, top_logprobs));
    }
    return stretch;
  };

  let body = whole;
  let stretch = await write(body, given);
  const { input_tokens, cached_tokens } = stretch;
  let { output_tokens, isAtLimit } = stretch;
  // A grammar allows an end only where it is complete.
  while (stretch.stop && !text.isStopped && !whole.json_schema) {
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
  const reply = { text: text.end(), finish_reason, input_tokens, output_tokens, cached_tokens } as const;
  const stopping_word = text.word ?? stretch.word;
  return { ...reply, ...(stopping_word && { stopping_word }), ...(top_logprobs !== undefined && { logprobs }) };
}

async function bodyOf(line: Line, request: CompletionRequest): Promise<Request> {
  const { prompt, params, count = 1, prompt_cache, ignore_end = false, end_tokens = [], json_schema } = request;
  // Spreading so many fields before others takes V8 a fiftieth of a request's time.
  return Object.assign(await samplingFields(line, request), {
    prompt,
    n_cmpl: count,
    json_schema,
    stop: ignore_end ? [] : [...new Set([...params.stopping_words, ...end_tokens])].map(wellFormed),
    // A special token has no text to match, unless it is listed here.
    preserved_tokens: end_tokens,
    ignore_eos: ignore_end,
    cache_prompt: prompt_cache,
  });
}
