import { z } from 'zod';
import { rootMessageOf } from '../../domain/errors.js';
import { parseJson } from '../../domain/json.js';
import type { SettingsFile } from '../../domain/settings.js';
import type { ServiceSpec } from '../../domain/workload.js';
import type { Endpoint } from '../runtime/runtime.js';
import { EngineError, type Completion, type CompletionRequest, type Engine, type ServiceRequest } from './engine.js';

const health = z.object({ status: z.literal('ok') });
const tokenized = z.object({ tokens: z.array(z.int()) });
const completed = z.object({
  content: z.string(),
  tokens_evaluated: z.int(),
  tokens_predicted: z.int(),
  timings: z.object({ prompt_n: z.int() }),
});
/** JSON has no NaN, and the engine writes null for one. */
const embedded = z.array(z.object({ index: z.int(), embedding: z.tuple([z.array(z.number().nullable())]) }));
const failure = z.object({ error: z.object({ message: z.string() }) });

export class LlamaServer implements Engine {
  readonly name = 'llama.cpp';

  constructor(private readonly settings: SettingsFile['engine']) {}

  serviceSpec({ context_tokens, pooling, ...service }: ServiceRequest): ServiceSpec {
    const { slots, threads } = this.settings;
    const flags = {
      '--model': '{artifact}/model.gguf',
      '--alias': service.owner,
      '--host': '{host}',
      '--port': '{port}',
      '--parallel': slots,
      // The size is shared out among the slots, and a slot stops one token short of full.
      '--ctx-size': slots * (context_tokens + 1),
      // By default each engine keeps up to 8 GiB of old prompts in memory.
      '--cache-ram': 0,
      // A prompt that is pooled has to be read in one batch.
      ...(pooling && { '--pooling': pooling, '--batch-size': context_tokens, '--ubatch-size': context_tokens }),
      ...(threads && { '--threads': threads }),
    };
    const args = [...Object.entries(flags).flat().map(String), '--no-webui', ...(pooling ? ['--embeddings'] : [])];
    return { kind: 'service', ...service, program: 'llama-server', args, api_key_env: 'LLAMA_API_KEY' };
  }

  async isLoaded(endpoint: Endpoint, signal?: AbortSignal): Promise<boolean> {
    try {
      await call(endpoint, '/health', undefined, health, signal);
      return true;
    } catch (error) {
      if (error instanceof EngineError) return false;
      throw error;
    }
  }

  async tokenize(endpoint: Endpoint, text: string, addSpecial: boolean, signal?: AbortSignal): Promise<number[]> {
    // Through a buffer, half of a surrogate pair becomes U+FFFD. The engine's JSON parser would refuse it.
    const content = Buffer.from(text).toString();
    return (await call(endpoint, '/tokenize', { content, add_special: addSpecial }, tokenized, signal)).tokens;
  }

  async embed(endpoint: Endpoint, prompts: number[][], signal?: AbortSignal): Promise<number[][]> {
    const reply = await call(endpoint, '/embedding', { content: prompts, embd_normalize: -1 }, embedded, signal);
    return reply.sort((a, b) => a.index - b.index).map(({ embedding: [state] }) => state.map((value) => value ?? NaN));
  }

  async complete(endpoint: Endpoint, request: CompletionRequest, signal?: AbortSignal): Promise<Completion> {
    const { prompt, params, prompt_cache, ignore_end = false } = request;
    const body = {
      prompt,
      n_predict: params.max_output_tokens,
      temperature: params.temperature,
      top_p: params.top_p,
      min_p: params.min_p,
      top_k: params.top_k,
      presence_penalty: params.presence_penalty,
      frequency_penalty: params.frequency_penalty,
      // A GGUF file can carry sampling defaults of its own.
      repeat_penalty: 1,
      stop: ignore_end ? [] : params.stopping_words,
      ignore_eos: ignore_end,
      cache_prompt: prompt_cache,
    };
    const reply = await call(endpoint, '/completion', body, completed, signal);
    return {
      text: reply.content,
      input_tokens: reply.tokens_evaluated,
      output_tokens: reply.tokens_predicted,
      cached_tokens: reply.tokens_evaluated - reply.timings.prompt_n,
    };
  }
}

async function call<Reply>(
  endpoint: Endpoint,
  path: string,
  json: unknown,
  shape: z.ZodType<Reply>,
  signal?: AbortSignal,
): Promise<Reply> {
  let response: Response;
  let text: string;
  try {
    response = await endpoint.fetch(path, { method: json === undefined ? 'GET' : 'POST', json, signal });
    text = await response.text();
  } catch (error) {
    signal?.throwIfAborted();
    throw new EngineError(`the engine did not answer (${rootMessageOf(error)})`, true, { cause: error });
  }

  const document = parseJson(text);
  const reply = shape.safeParse(document);
  if (response.ok && reply.success) return reply.data;
  const said = failure.safeParse(document).data?.error.message ?? text;
  throw new EngineError(`the engine answered ${response.status}: ${said.slice(0, 300)}`, response.status === 503);
}
