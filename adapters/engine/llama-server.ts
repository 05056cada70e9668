import { z } from 'zod';
import type { TextRules } from '../../domain/checkpoint/tokenizer/text-rules.js';
import { MIB } from '../../domain/parsing/limits.js';
import type { ServiceSpec } from '../../domain/workload/spec.js';
import type { Endpoint } from '../runtime/runtime.js';
import { LLAMA_CPP } from '../tools/llama-cpp/release.js';
import type { Completion, CompletionRequest, Engine, ServiceRequest } from './engine.js';
import { call, ifOffered, succeeds, wellFormed } from './http.js';
import { devicesIn } from './llama-log.js';
import { writeReplies } from './llama-reply.js';

const health = z.object({ status: z.literal('ok') });
const properties = z.object({ build_info: z.string() });
const tokenized = z.object({ tokens: z.array(z.int()) });
/** JSON has no NaN, and the engine writes null for one. */
const embedded = z.array(z.object({ index: z.int(), embedding: z.tuple([z.array(z.number().nullable())]) }));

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

  complete(endpoint: Endpoint, request: CompletionRequest, signal?: AbortSignal): Promise<Completion[]> {
    return writeReplies(
      { endpoint, signal, tokenize: (text) => this.tokenize(endpoint, text, false, signal) },
      request,
    );
  }
}
