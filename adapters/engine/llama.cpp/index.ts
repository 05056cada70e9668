import { z } from 'zod';
import type { HardwareClass } from '../../../domain/capacity/hardware.js';
import { memoryNeedOf, type MemoryNeed } from '../../../domain/capacity/memory-need.js';
import type { Inspection } from '../../../domain/checkpoint/inspection.js';
import type { TextRules } from '../../../domain/checkpoint/tokenizer/text-rules.js';
import type { TokenLogprob } from '../../../domain/inference/dialogue.js';
import { MIB } from '../../../domain/parsing/limits.js';
import type { Devices } from '../../../domain/workload/served-by.js';
import type { ServiceSpec } from '../../../domain/workload/spec.js';
import type { Endpoint } from '../../runtime/runtime.js';
import { ensureTools } from '../../tools/index.js';
import { LLAMA_CPP } from '../../tools/llama-cpp/release.js';
import type {
  Answer,
  ChatPrompt,
  ChatRequest,
  Completion,
  CompletionRequest,
  Ending,
  Engine,
  Machine,
  Parsers,
  PromptRequest,
  ScoreRequest,
  ServiceRequest,
  UsableGpu,
} from '../engine.js';
import { call, ifOffered, succeeds, wellFormed } from '../http.js';
import { chat, chatPrompt, parsersOf } from './chat.js';
import { areFull, gpusNow, whyNoRoom, type ListedGpu } from './gpu-room.js';
import { choosesProcessor, gpuWarning } from './gpu-warning.js';
import { prepareEngine, type LocalEngine } from './local.js';
import { devicesIn } from './log.js';
import { scorePrompt } from './logprobs.js';
import { writeReplies } from './reply.js';
import { tuningFor } from './tuning.js';
import { detokenize, refuseUnknownTokens, type Line } from './vocabulary.js';

const health = z.object({ status: z.literal('ok') });
const properties = z.object({ build_info: z.string() });
const tokenized = z.object({ tokens: z.array(z.int()) });
/** JSON has no NaN, and the engine writes null for one. */
const embedded = z.array(z.object({ index: z.int(), embedding: z.tuple([z.array(z.number().nullable())]) }));

/** Slipway strips accents as BERT does. llama.cpp would also strip the vowel signs of Hindi and other scripts. */
export function tokenizerFlags({ normalize }: TextRules = {}): string[] {
  return normalize === 'unaccented' ? ['--override-kv', 'tokenizer.ggml.normalizer.strip_accents=bool:false'] : [];
}

/** llama.cpp as an engine. Its build, which also converts models and measures their quality, is in tools/llama-cpp/. */
export default class LlamaServer implements Engine {
  readonly title: string = 'llama.cpp';
  readonly program: string = 'llama-server';
  readonly pools = 'hidden states';
  readonly devicesIn = devicesIn;
  private examined: Promise<LocalEngine> | undefined;

  /** Converting to GGUF has refused whatever llama.cpp would not compute, and a ready GGUF is taken at its word. */
  whyNotArchitecture(_architecture: string): string | undefined {
    return undefined;
  }

  memoryNeed(outline: Pick<Inspection, 'artifact_bytes' | 'model'>, tokens: number): MemoryNeed {
    return memoryNeedOf(outline, tokens, outline.model.scoring === null);
  }

  serviceSpec(request: ServiceRequest): ServiceSpec {
    const {
      context_tokens,
      pooling,
      embeds,
      chat_template,
      text_rules,
      slots,
      prompt_cache_bytes = 0,
      shared_memory,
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
    const program = { program: this.program, api_key_env: 'LLAMA_API_KEY', health_path: '/health' };
    // A prompt is copied only when it loses its slot. As a variable, since an older build would refuse the flag.
    return { kind: 'service', ...service, ...program, args, env: { LLAMA_ARG_CACHE_IDLE_SLOTS: 'false' } };
  }

  /** Slipway installs it on first need. */
  refuseIfMissing(_machine: Machine): void {}

  async command(machine: Machine): Promise<string[]> {
    return [(await ensureTools(['llama.cpp'], machine)).llama_server];
  }

  async tuning(machine: Machine): Promise<Record<string, string>> {
    const engine = await this.examine(machine);
    const granted = await machine.grantedMemory();
    if (!areFull(await this.gpusNow(machine))) return tuningFor(engine, granted);
    return { ...tuningFor({ ...engine, gpus: [] }, granted), CUDA_VISIBLE_DEVICES: '' };
  }

  async gpus(machine: Machine): Promise<UsableGpu[]> {
    return (await this.examine(machine)).gpus;
  }

  async whyNoGpuRoom(need: MemoryNeed, hardware: HardwareClass, machine: Machine): Promise<string | undefined> {
    return choosesProcessor(hardware) ? undefined : whyNoRoom(await this.gpusNow(machine), need);
  }

  async gpuWarning(devices: Devices | undefined, hardware: HardwareClass, machine?: Machine): Promise<string | null> {
    return gpuWarning(devices, hardware, machine && (await this.examine(machine)));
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

  embed(endpoint: Endpoint, prompts: number[][], signal?: AbortSignal): Promise<number[][]> {
    return this.pool(endpoint, prompts, signal);
  }

  complete(endpoint: Endpoint, request: CompletionRequest, signal?: AbortSignal): Promise<Completion[]> {
    return writeReplies(this.lineTo(endpoint, signal), request);
  }

  async scorePrompt(endpoint: Endpoint, request: ScoreRequest, signal?: AbortSignal): Promise<TokenLogprob[]> {
    const line = this.lineTo(endpoint, signal);
    await refuseUnknownTokens(line, request.prompt, 'prompt');
    return scorePrompt(line, request);
  }

  detokenize(endpoint: Endpoint, tokens: number[], signal?: AbortSignal): Promise<string> {
    return detokenize(this.lineTo(endpoint, signal), tokens);
  }

  parsers(endpoint: Endpoint, ending: Ending, signal?: AbortSignal): Promise<Parsers> {
    return parsersOf(this.lineTo(endpoint, signal), ending);
  }

  chatPrompt(endpoint: Endpoint, request: PromptRequest, signal?: AbortSignal): Promise<ChatPrompt> {
    return chatPrompt(this.lineTo(endpoint, signal), request);
  }

  chat(endpoint: Endpoint, request: ChatRequest, signal?: AbortSignal): Promise<Answer> {
    return chat(this.lineTo(endpoint, signal), request);
  }

  private lineTo(endpoint: Endpoint, signal?: AbortSignal): Line {
    return { endpoint, signal, tokenize: (text) => this.tokenize(endpoint, text, false, signal) };
  }

  private async gpusNow(machine: Machine): Promise<ListedGpu[]> {
    if ((await this.gpus(machine)).length === 0) return [];
    return gpusNow((await ensureTools(['llama.cpp'], machine)).llama_server, machine.env);
  }

  /** Once, unless it fails. */
  private examine(machine: Machine): Promise<LocalEngine> {
    return (this.examined ??= prepareEngine(machine).catch((error: unknown) => {
      this.examined = undefined;
      throw error;
    }));
  }
}
