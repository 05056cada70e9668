import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { z } from 'zod';
import type { HardwareClass } from '../../../domain/capacity/hardware.js';
import { memoryNeedOf, type MemoryNeed } from '../../../domain/capacity/memory-need.js';
import { quoted } from '../../../domain/checkpoint/defect.js';
import type { Inspection, ModelFacts } from '../../../domain/checkpoint/inspection.js';
import { Refusal } from '../../../domain/support/errors.js';
import { MAX_STOPPING_WORDS, type GenerationParams } from '../../../domain/inference/generation.js';
import { parseJson } from '../../../domain/parsing/json.js';
import type { ServiceSpec } from '../../../domain/workload/spec.js';
import type { Endpoint } from '../../runtime/runtime.js';
import { findGpus } from '../../system/gpus.js';
import { onPath } from '../../tools/locate.js';
import type { Completion, CompletionRequest, Engine, Machine, ServiceRequest, UsableGpu } from '../engine.js';
import { brokenOff, call, ifOffered, stream, succeeds, wellFormed } from '../http.js';
import { VLLM_CLASSES } from './classes.js';

/** Flags, variables and routes are this version's. So is classes.ts. */
const IMAGE = 'vllm/vllm-openai:v0.35.0';
const MAX_TEMPERATURE = 2;
const END_OF_STREAM = '[DONE]';

const ENV = {
  HF_HUB_OFFLINE: '1',
  HF_HUB_DISABLE_TELEMETRY: '1',
  VLLM_NO_USAGE_STATS: '1',
  // A submission's own and a request's, and the end of a turn by its formatter and by its chat template.
  VLLM_MAX_STOP_STRINGS: String(2 * MAX_STOPPING_WORDS + 2),
  // No limit, since a message is tokenized before it is cut.
  VLLM_MAX_TOKENIZE_TOKENS: '0',
  // Its own processes find each other at this address.
  VLLM_HOST_IP: '127.0.0.1',
  // torch and vLLM name cache folders after the user, and Python fails for a uid with no passwd entry unless this is set.
  USER: 'slipway',
};

const usage = z.object({
  prompt_tokens: z.int(),
  completion_tokens: z.int(),
  prompt_tokens_details: z.object({ cached_tokens: z.int().nullish() }).nullish(),
});
const choice = z.object({
  text: z.string(),
  finish_reason: z.string().nullish(),
  token_ids: z.array(z.int()).nullish(),
});
const completed = z.object({ choices: z.array(choice).min(1), usage });
/** The last has no choice, and only it has the usage. */
const streamed = z.object({ choices: z.array(choice), usage: usage.nullish() });
const versioned = z.object({ version: z.string() });
const tokenized = z.object({ tokens: z.array(z.int()) });
/** With no activation, `probs` are logits. */
const classified = z.object({ data: z.array(z.object({ index: z.int(), probs: z.array(z.number()) })) });

export default class Vllm implements Engine {
  readonly title: string = 'vLLM';
  readonly program: string = 'vllm';
  readonly pools = 'logits';
  /** The tokens of each end token's spelling, by model. */
  private readonly endTokens = new WeakMap<object, Map<string, number[]>>();

  whyNotArchitecture(architecture: string): string | undefined {
    // vLLM puts a classifier's head on any model that writes text.
    const writer = architecture.replace(/ForSequenceClassification$/, 'ForCausalLM');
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
    return memoryNeedOf(outline, tokens);
  }

  serviceSpec(request: ServiceRequest): ServiceSpec {
    const { context_tokens, pooling, text_rules, slots, prompt_cache_bytes, threads, hardware, ...service } = request;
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
    };
    // A score is always computed in full, as llama.cpp does, so that one that is timed is what a user gets.
    const cache = pooling ? '--no-enable-prefix-caching' : '--enable-prompt-tokens-details';
    const args = ['serve', '{artifact}', ...Object.entries(flags).flat().map(String), cache];
    args.push('--disable-uvicorn-access-log', ...(hardware?.args ?? []));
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
    return (await findGpus(env)).filter(({ cuda }) => cuda).map(({ name }) => ({ name, backend: 'CUDA' }));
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

  async complete(endpoint: Endpoint, request: CompletionRequest, signal?: AbortSignal): Promise<Completion[]> {
    const { prompt, params, count = 1, seed, prompt_cache, ignore_end = false, end_tokens = [], onText } = request;
    // vLLM matches words against text from which special tokens are already gone.
    const ends = await this.tokenizeEnds(endpoint, request, signal);
    const stop_token_ids = ends.filter(({ length }) => length === 1).flat();
    const words = new Set([...params.stopping_words, ...end_tokens.filter((_, index) => ends[index]!.length > 1)]);
    const body = {
      prompt,
      add_special_tokens: false,
      n: count,
      seed,
      // The usage counts all the replies together.
      ...(count > 1 && { return_token_ids: true }),
      max_tokens: params.max_output_tokens,
      temperature: params.temperature,
      top_p: params.top_p,
      min_p: params.min_p,
      top_k: params.top_k,
      presence_penalty: params.presence_penalty,
      frequency_penalty: params.frequency_penalty,
      repetition_penalty: 1,
      stop: ignore_end ? [] : [...words].map(wellFormed),
      ...(stop_token_ids.length > 0 && { stop_token_ids }),
      ignore_eos: ignore_end,
      // vLLM goes on past an end token by writing it, and a reply of nothing else would seem empty.
      skip_special_tokens: !ignore_end,
      // Cached prompts are found by a hash that includes this.
      ...(!prompt_cache && { cache_salt: randomUUID() }),
    };
    if (onText) return [await streamCompletion(endpoint, body, onText, signal)];
    const reply = await call(endpoint, '/v1/completions', body, completed, signal);
    return reply.choices.map(({ text, finish_reason, token_ids }) => {
      const completion_tokens = token_ids?.length ?? reply.usage.completion_tokens / count;
      return completionOf(text, finish_reason, { ...reply.usage, completion_tokens });
    });
  }

  private tokenizeEnds(endpoint: Endpoint, request: CompletionRequest, signal?: AbortSignal): Promise<number[][]> {
    const { model = {}, end_tokens = [] } = request;
    const known = this.endTokens.get(model) ?? new Map<string, number[]>();
    this.endTokens.set(model, known);
    return Promise.all(
      end_tokens.map(async (spelling) => {
        if (!known.has(spelling)) known.set(spelling, await this.tokenize(endpoint, spelling, false, signal));
        return known.get(spelling)!;
      }),
    );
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

async function streamCompletion(
  endpoint: Endpoint,
  body: object,
  onText: (text: string) => void,
  signal?: AbortSignal,
): Promise<Completion> {
  let text = '';
  let finish: string | null | undefined;
  let used: z.output<typeof usage> | null | undefined;
  const take = (data: string): boolean => {
    if (data === END_OF_STREAM) return true;
    const chunk = streamed.safeParse(parseJson(data)).data;
    if (!chunk) return false;
    const [piece] = chunk.choices;
    text += piece?.text ?? '';
    if (piece?.text) onText(piece.text);
    finish = piece?.finish_reason ?? finish;
    used = chunk.usage ?? used;
    return true;
  };
  const json = { ...body, stream: true, stream_options: { include_usage: true } };
  await stream(endpoint, '/v1/completions', json, take, signal);
  if (!used) throw brokenOff();
  return completionOf(text, finish, used);
}

function completionOf(text: string, finish: string | null | undefined, used: z.output<typeof usage>): Completion {
  // An engine that is shutting down ends its replies with `abort`, and a 200.
  if (!finish || finish === 'abort') throw brokenOff();
  return {
    text,
    finish_reason: finish === 'length' ? 'length' : 'stop',
    input_tokens: used.prompt_tokens,
    output_tokens: used.completion_tokens,
    cached_tokens: used.prompt_tokens_details?.cached_tokens ?? 0,
  };
}
