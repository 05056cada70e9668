import { join } from 'node:path';
import { z } from 'zod';
import type { HardwareClass } from '../../../domain/capacity/hardware.js';
import { memoryNeedOf, type MemoryNeed } from '../../../domain/capacity/memory-need.js';
import { quoted } from '../../../domain/checkpoint/defect.js';
import type { Inspection, ModelFacts } from '../../../domain/checkpoint/inspection.js';
import { Refusal } from '../../../domain/support/errors.js';
import { MAX_STOPPING_WORDS, type GenerationParams } from '../../../domain/inference/generation.js';
import type { TokenLogprob } from '../../../domain/inference/dialogue.js';
import type { ServiceSpec } from '../../../domain/workload/spec.js';
import type { Endpoint } from '../../runtime/runtime.js';
import { findGpus } from '../../system/gpus.js';
import { cudaMemory } from '../../system/room.js';
import { onPath } from '../../tools/locate.js';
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
import { promptFields, rendered } from '../openai-chat.js';
import { VLLM_CLASSES } from './classes.js';
import { memoryFlags, OVERHEAD_BYTES } from './memory.js';
import { parserFlags, parserNamesFor } from './parsers.js';
import { chat, complete, scorePrompt, type Ends } from './replies.js';

/** Flags, variables and routes are this version's. So is classes.ts. */
const IMAGE = 'vllm/vllm-openai:v0.35.0';
const MAX_TEMPERATURE = 2;
/** Otherwise JSON may have any amount of white space, and a small model can write that until its context is full. */
const GRAMMARS = JSON.stringify({ backend: 'xgrammar', disable_any_whitespace: true });

const ENV = {
  HF_HUB_OFFLINE: '1',
  HF_HUB_DISABLE_TELEMETRY: '1',
  VLLM_NO_USAGE_STATS: '1',
  // A submission's own and a request's, the end of a turn by its formatter and by its chat template, and a call's start.
  VLLM_MAX_STOP_STRINGS: String(2 * MAX_STOPPING_WORDS + 3),
  // No limit, since a message is tokenized before it is cut.
  VLLM_MAX_TOKENIZE_TOKENS: '0',
  // Its own processes find each other at this address.
  VLLM_HOST_IP: '127.0.0.1',
  // torch and vLLM name cache folders after the user, and Python fails for a uid with no passwd entry unless this is set.
  USER: 'slipway',
};

const versioned = z.object({ version: z.string() });
const tokenized = z.object({ tokens: z.array(z.int()) });
const detokenized = z.object({ prompt: z.string() });
const embedded = z.object({ data: z.array(z.object({ index: z.int(), embedding: z.array(z.number()) })) });
/** With no activation, `probs` are logits. */
const classified = z.object({ data: z.array(z.object({ index: z.int(), probs: z.array(z.number()) })) });

export default class Vllm implements Engine {
  readonly title: string = 'vLLM';
  readonly program: string = 'vllm';
  readonly pools = 'logits';
  readonly sharesCache = true;
  /** The tokens of each end token's spelling, by model. */
  private readonly endTokens = new WeakMap<object, Map<string, number[]>>();

  whyNotArchitecture(architecture: string): string | undefined {
    // vLLM puts a classifier's head on any model that writes text, or pools it.
    const writer = architecture.replace(/(ForSequenceClassification|Model)$/, 'ForCausalLM');
    if (VLLM_CLASSES.has(architecture) || VLLM_CLASSES.has(writer)) return undefined;
    return `its architecture is ${quoted(architecture)}, which is not among vLLM's for text. Try a hardware class that runs llama.cpp.`;
  }

  vetHardware({ gpu_splits, quantization }: ModelFacts, { name, gpus, args }: HardwareClass): void {
    // A class whose arguments split the model in another way has the last word.
    const isOwnSplit = args.some((arg) => /^(--tensor[-_]parallel[-_]size|-tp)(=|$)/.test(arg));
    if (!gpu_splits || gpus <= 1 || gpu_splits.includes(gpus) || isOwnSplit) return;
    const parts = quantization === 'w4a16' ? 'attention heads and groups of weights' : 'attention heads';
    throw new Refusal(
      `Its ${parts} cannot be shared out among the ${gpus} GPUs of the hardware class ${name}. ` +
        `Choose a class whose number of GPUs is one of: ${gpu_splits.join(', ')}.`,
    );
  }

  vet({ temperature }: GenerationParams): void {
    if (temperature <= MAX_TEMPERATURE) return;
    throw new Refusal(`vLLM takes a temperature of at most ${MAX_TEMPERATURE}. Lower it in generation_params.`);
  }

  memoryNeed(outline: Pick<Inspection, 'artifact_bytes' | 'model'>, tokens: number): MemoryNeed {
    return memoryNeedOf(outline, tokens, false, OVERHEAD_BYTES);
  }

  mostGpus({ gpus }: HardwareClass): number {
    return Math.max(1, gpus);
  }

  serviceSpec(request: ServiceRequest): ServiceSpec {
    const {
      context_tokens,
      pooling,
      embeds,
      chat_template,
      text_rules,
      slots,
      prompt_cache_bytes,
      shared_memory,
      threads,
      hardware,
      ...service
    } = request;
    const flags = {
      '--served-model-name': service.owner,
      '--host': '{host}',
      '--port': '{port}',
      '--load-format': 'safetensors',
      '--max-model-len': context_tokens,
      '--max-num-seqs': slots,
      '--tensor-parallel-size': Math.max(1, hardware?.gpus ?? 1),
      // Otherwise generation_config.json sets sampling defaults and caps a reply's length. Its end tokens still count.
      ...(pooling ? { '--runner': 'pooling' } : { '--generation-config': 'vllm' }),
      ...(embeds && { '--convert': 'embed', '--pooler-config.pooling_type': pooling?.toUpperCase() }),
    };
    // A score is always computed in full, as llama.cpp does, so that one that is timed is what a user gets.
    const cache = pooling ? '--no-enable-prefix-caching' : '--enable-prompt-tokens-details';
    const args = ['serve', '{artifact}', ...Object.entries(flags).flat().map(String), cache];
    if (!pooling) args.push('--structured-outputs-config', GRAMMARS, ...parserFlags(parserNamesFor(chat_template)));
    args.push('--disable-uvicorn-access-log', ...memoryFlags(request), ...(hardware?.args ?? []));
    const env = { ...ENV, ...(threads && { OMP_NUM_THREADS: String(threads) }) };
    const program = { program: this.program, image: IMAGE, api_key_env: 'VLLM_API_KEY', health_path: '/health' };
    return { kind: 'service', ...service, ...program, args, env, has_open_routes: true };
  }

  refuseIfMissing({ env }: Machine): void {
    vllmOnPath(env);
  }

  command({ env }: Machine): Promise<string[]> {
    return Promise.resolve([process.execPath, join(import.meta.dirname, 'main.js'), vllmOnPath(env)]);
  }

  async gpus({ env }: Machine): Promise<UsableGpu[]> {
    const cards = (await findGpus(env)).filter(({ cuda }) => cuda);
    // It may be given any of them, and splits a model evenly.
    const [memory] = (await cudaMemory(env)).sort((a, b) => a - b);
    return cards.map(({ name }) => ({ name, backend: 'CUDA', memory }));
  }

  /** It answers nothing while it loads, and then with an empty body. */
  isLoaded(endpoint: Endpoint, signal?: AbortSignal): Promise<boolean> {
    return succeeds(call(endpoint, '/health', undefined, z.unknown(), signal));
  }

  async build(endpoint: Endpoint, signal?: AbortSignal): Promise<string | null> {
    const said = await ifOffered(call(endpoint, '/version', undefined, versioned, signal));
    return said && `vLLM ${said.version}`;
  }

  async tokenize(endpoint: Endpoint, text: string, addSpecial: boolean, signal?: AbortSignal): Promise<number[]> {
    const body = { prompt: wellFormed(text), add_special_tokens: addSpecial };
    return (await call(endpoint, '/tokenize', body, tokenized, signal)).tokens;
  }

  async pool(endpoint: Endpoint, prompts: number[][], signal?: AbortSignal): Promise<number[][]> {
    const body = { input: prompts, add_special_tokens: false, use_activation: false };
    const { data } = await call(endpoint, '/classify', body, classified, signal);
    return data.sort((a, b) => a.index - b.index).map(({ probs }) => probs);
  }

  async embed(endpoint: Endpoint, prompts: number[][], signal?: AbortSignal): Promise<number[][]> {
    const body = { input: prompts, add_special_tokens: false, use_activation: false };
    const { data } = await call(endpoint, '/v1/embeddings', body, embedded, signal);
    return data.sort((a, b) => a.index - b.index).map(({ embedding }) => embedding);
  }

  async complete(endpoint: Endpoint, request: CompletionRequest, signal?: AbortSignal): Promise<Completion[]> {
    return complete(endpoint, request, await this.endsOf(endpoint, request, signal), signal);
  }

  scorePrompt(endpoint: Endpoint, request: ScoreRequest, signal?: AbortSignal): Promise<TokenLogprob[]> {
    return scorePrompt(endpoint, request, signal);
  }

  async detokenize(endpoint: Endpoint, tokens: number[], signal?: AbortSignal): Promise<string> {
    return (await call(endpoint, '/detokenize', { tokens }, detokenized, signal)).prompt;
  }

  parsers(_endpoint: Endpoint, { model }: Ending): Promise<Parsers> {
    const { tools, reasoning } = parserNamesFor(model.chat_template);
    return Promise.resolve({ tools: tools !== undefined, reasoning: reasoning !== undefined });
  }

  async chatPrompt(endpoint: Endpoint, request: PromptRequest, signal?: AbortSignal): Promise<ChatPrompt> {
    const { tokens } = await rendered(call(endpoint, '/tokenize', promptFields(request), tokenized, signal));
    return { text: await this.detokenize(endpoint, tokens, signal), tokens };
  }

  async chat(endpoint: Endpoint, request: ChatRequest, signal?: AbortSignal): Promise<Answer> {
    return chat(endpoint, request, await this.endsOf(endpoint, request, signal), signal);
  }

  private async endsOf(endpoint: Endpoint, ending: Partial<Ending>, signal?: AbortSignal): Promise<Ends> {
    const { model = {}, end_tokens = [] } = ending;
    const known = this.endTokens.get(model) ?? new Map<string, number[]>();
    this.endTokens.set(model, known);
    const ends: Ends = { tokens: [], words: [] };
    for (const spelling of end_tokens) {
      if (!known.has(spelling)) known.set(spelling, await this.tokenize(endpoint, spelling, false, signal));
      const tokens = known.get(spelling)!;
      if (tokens.length === 1) ends.tokens.push(...tokens);
      else ends.words.push(spelling);
    }
    return ends;
  }
}

/** Slipway does not install vLLM, whose build has to match the machine's GPU and driver. */
function vllmOnPath(env: NodeJS.ProcessEnv): string {
  const [program] = onPath('vllm', env);
  if (program) return program;
  throw new Refusal(
    "The hardware class runs vLLM, and there is no vllm on the worker's PATH. Install it and run `slipway up` again, " +
      'or choose a class that runs llama.cpp.',
  );
}
