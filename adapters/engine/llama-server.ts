import { z } from 'zod';
import type { TextRules } from '../../domain/checkpoint/text-rules.js';
import { parseJson } from '../../domain/json.js';
import { MIB } from '../../domain/limits.js';
import type { ServiceSpec } from '../../domain/workload.js';
import type { Endpoint } from '../runtime/runtime.js';
import { LLAMA_CPP } from '../tools/llama-cpp/release.js';
import type { Completion, CompletionRequest, Engine, ServiceRequest } from './engine.js';
import { brokenOff, call, ifOffered, stream, succeeds, wellFormed } from './http.js';
import { devicesIn } from './llama-log.js';

const health = z.object({ status: z.literal('ok') });
const properties = z.object({ build_info: z.string() });
const tokenized = z.object({ tokens: z.array(z.int()) });
const completed = z.object({
  content: z.string(),
  stop_type: z.string().optional(),
  tokens_evaluated: z.int(),
  tokens_predicted: z.int(),
  timings: z.object({ prompt_n: z.int() }),
});
const batch = z.union([completed.transform((only) => [only]), z.array(completed)]);
const streamed = z.object({ content: z.string(), stop: z.boolean() });
/** JSON has no NaN, and the engine writes null for one. */
const embedded = z.array(z.object({ index: z.int(), embedding: z.tuple([z.array(z.number().nullable())]) }));

/** In the order of vLLM and transformers. Those left out are off, whatever a GGUF file's own defaults say. */
const SAMPLERS = ['penalties', 'temperature', 'top_k', 'top_p', 'min_p'];

/** Slipway strips accents as BERT does. llama.cpp would also strip the vowel signs of Hindi and other scripts. */
export function tokenizerFlags({ normalize }: TextRules = {}): string[] {
  return normalize === 'unaccented' ? ['--override-kv', 'tokenizer.ggml.normalizer.strip_accents=bool:false'] : [];
}

export class LlamaServer implements Engine {
  readonly pools = 'hidden states';
  readonly devicesIn = devicesIn;

  serviceSpec(request: ServiceRequest): ServiceSpec {
    const {
      context_tokens,
      pooling,
      text_rules,
      slots,
      prompt_cache_bytes = 0,
      threads,
      hardware,
      ...service
    } = request;
    const flags = {
      '--model': '{artifact}/model.gguf',
      '--alias': service.owner,
      '--host': '{host}',
      '--port': '{port}',
      '--parallel': slots,
      // The size is shared out among the slots, and a slot stops one token short of full.
      '--ctx-size': slots * (context_tokens + 1),
      '--cache-ram': Math.ceil(prompt_cache_bytes / MIB),
      // A prompt that is pooled has to be read in one batch.
      ...(pooling && { '--pooling': pooling, '--batch-size': context_tokens, '--ubatch-size': context_tokens }),
      ...(threads && { '--threads': threads }),
    };
    const args = [...Object.entries(flags).flat().map(String), '--no-webui', ...(pooling ? ['--embeddings'] : [])];
    args.push(...tokenizerFlags(text_rules), ...(hardware?.args ?? []));
    const program = { program: 'llama-server', api_key_env: 'LLAMA_API_KEY', health_path: '/health' } as const;
    // A prompt is copied only when it loses its slot. As a variable, since an older build would refuse the flag.
    return { kind: 'service', ...service, ...program, args, env: { LLAMA_ARG_CACHE_IDLE_SLOTS: 'false' } };
  }

  isLoaded(endpoint: Endpoint, signal?: AbortSignal): Promise<boolean> {
    return succeeds(call(endpoint, '/health', undefined, health, signal));
  }

  async build(endpoint: Endpoint, signal?: AbortSignal): Promise<string | null> {
    const said = (await ifOffered(call(endpoint, '/props', undefined, properties, signal)))?.build_info;
    return said ? `llama.cpp ${said.endsWith(LLAMA_CPP.commit) ? LLAMA_CPP.version : said}` : null;
  }

  async tokenize(endpoint: Endpoint, text: string, addSpecial: boolean, signal?: AbortSignal): Promise<number[]> {
    const content = wellFormed(text);
    return (await call(endpoint, '/tokenize', { content, add_special: addSpecial }, tokenized, signal)).tokens;
  }

  async pool(endpoint: Endpoint, prompts: number[][], signal?: AbortSignal): Promise<number[][]> {
    const reply = await call(endpoint, '/embedding', { content: prompts, embd_normalize: -1 }, embedded, signal);
    return reply.sort((a, b) => a.index - b.index).map(({ embedding: [state] }) => state.map((value) => value ?? NaN));
  }

  async complete(endpoint: Endpoint, request: CompletionRequest, signal?: AbortSignal): Promise<Completion[]> {
    const { prompt, params, count = 1, seed = -1, prompt_cache, ignore_end = false, onText } = request;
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
      stop: ignore_end ? [] : params.stopping_words.map(wellFormed),
      ignore_eos: ignore_end,
      cache_prompt: prompt_cache,
      // Otherwise each reply repeats the prompt and every setting.
      response_fields: ['content', 'stop', 'stop_type', 'tokens_evaluated', 'tokens_predicted', 'timings'],
    };
    const replies = onText
      ? [await streamCompletion(endpoint, body, onText, signal)]
      : await call(endpoint, '/completion', body, batch, signal);
    return replies.map((reply) => ({
      text: reply.content,
      finish_reason: reply.stop_type === 'limit' ? 'length' : 'stop',
      input_tokens: reply.tokens_evaluated,
      output_tokens: reply.tokens_predicted,
      cached_tokens: reply.tokens_evaluated - reply.timings.prompt_n,
    }));
  }
}

async function streamCompletion(
  endpoint: Endpoint,
  body: object,
  onText: (text: string) => void,
  signal?: AbortSignal,
): Promise<z.output<typeof completed>> {
  let content = '';
  let last: z.output<typeof completed> | undefined;
  const take = (data: string): boolean => {
    const document = parseJson(data);
    const piece = streamed.safeParse(document).data;
    if (!piece) return false;
    content += piece.content;
    if (piece.content) onText(piece.content);
    if (piece.stop) last = completed.safeParse(document).data;
    return true;
  };
  await stream(endpoint, '/completion', { ...body, stream: true }, take, signal);
  if (!last) throw brokenOff();
  return { ...last, content };
}
