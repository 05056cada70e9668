import type { MemoryNeed } from '../../domain/capacity/memory-need.js';
import type { Inspection, ModelFacts, Pooling } from '../../domain/checkpoint/inspection.js';
import type { TextRules } from '../../domain/checkpoint/tokenizer/text-rules.js';
import type { EngineName } from '../../domain/workload/engines.js';
import type { Delta, Dialogue, Steering, TokenLogprob, ToolCall } from '../../domain/inference/dialogue.js';
import type { GenerationParams } from '../../domain/inference/generation.js';
import type { HardwareClass } from '../../domain/capacity/hardware.js';
import type { Devices } from '../../domain/workload/served-by.js';
import type { ServiceSpec } from '../../domain/workload/spec.js';
import type { Endpoint } from '../runtime/runtime.js';

export interface ServiceRequest extends Pick<ServiceSpec, 'name' | 'owner' | 'artifact_uri'> {
  /** Input and output tokens of one request, together. */
  context_tokens: number;
  /** For a model that scores: whose hidden state counts. */
  pooling?: Pooling;
  embeds?: boolean;
  /** If it is the model's formatter. It says how calls and thinking are written. */
  chat_template?: string | null;
  /** What Slipway does to a text before the engine sees it. */
  text_rules?: TextRules;
  /** Requests that it works on at once. */
  slots: number;
  /** Memory for prompts that have lost their slot, and may come again. */
  prompt_cache_bytes?: number;
  /** Where other engines use the same device: the bytes planned for its cache, if the headers give them. */
  shared_memory?: { cache: number | null; bytes_per_token: number | null };
  threads?: number;
  hardware?: HardwareClass;
}

export interface CompletionRequest extends Steering {
  prompt: number[];
  params: GenerationParams;
  /** How many replies to sample in one batch: at most the engine's slots, and 1 with `onText`. Default 1. */
  count?: number;
  seed?: number;
  /** Whether the engine may skip the part of the prompt that it has read before. */
  prompt_cache: boolean;
  /** Spellings of tokens that end the reply, besides the checkpoint's own. One that is not a token is matched as text. */
  end_tokens?: string[];
  /** Whose end tokens those are. An engine may remember what it has learnt of them for as long as this object lives. */
  model?: ModelFacts;
  /** For an engine that also stops at tokens of its own choosing: what that one writes, unless it does end a reply. */
  textPast?: (token: number) => Promise<string | undefined>;
  /** Write exactly `max_output_tokens`. */
  ignore_end?: boolean;
  /** Streams the reply: called with each piece of text as it comes. A piece is one token, or a few that were held back. Not with `top_logprobs`. */
  onText?: (text: string) => void;
}

export interface Completion {
  text: string;
  finish_reason: 'stop' | 'length';
  input_tokens: number;
  output_tokens: number;
  cached_tokens: number;
  /** The one of `params.stopping_words` that ended it. */
  stopping_word?: string;
  /** If `top_logprobs` was asked for: one for each token written, also for those that ended it. */
  logprobs?: TokenLogprob[];
}

export interface ScoreRequest {
  prompt: number[];
  /** The first token that is wanted. */
  from: number;
  /** How many of the likeliest tokens to list beside each. */
  top: number;
}

/** For a prompt that the engine writes with the model's chat template. */
export interface PromptRequest extends Pick<Steering, 'json_schema'> {
  /** Its texts are already safe to put in the template. */
  dialogue: Dialogue;
}

export type Ending = Required<Pick<CompletionRequest, 'model' | 'end_tokens'>>;

export interface ChatPrompt {
  text: string;
  tokens: number[];
}

/** For one reply. It has a `json_schema` or tools that may be called, never both. Stopping words end only its text. */
export interface ChatRequest extends PromptRequest, Steering, Ending, Pick<CompletionRequest, 'params' | 'seed'> {
  /** What `chatPrompt` gave for it. */
  prompt: number[];
  onDelta?: (delta: Delta) => void;
}

/** A reply whose thinking and calls have been parted from its text. */
export interface Answer extends Completion {
  reasoning?: string;
  tool_calls?: ToolCall[];
}

/** What an engine can find in the replies of one model. */
export interface Parsers {
  tools: boolean;
  reasoning: boolean;
}

/** The engine did not do what was asked. `unavailable` means that it is gone or still loading. */
export class EngineError extends Error {
  override readonly name = 'EngineError';

  constructor(
    message: string,
    readonly unavailable: boolean,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

/** The worker's machine, where the runtime shares it. */
export interface Machine {
  env: NodeJS.ProcessEnv;
  /** For the news of an install. */
  onLine: (line: string) => void;
  /** Bytes of memory that all its engines together have been granted. */
  grantedMemory: () => Promise<number>;
}

export interface UsableGpu {
  name: string;
  /** CUDA, MTL, Vulkan and so on. */
  backend: string;
  /** All that it has, in bytes. */
  memory?: number;
}

/** What is asked of an engine before a model's weights are read. */
export interface ModelCheck {
  /** Its name in messages. */
  readonly title: string;
  /** Why it cannot run models of this class, if it cannot. It continues "Cannot use MODEL: ". */
  whyNotArchitecture(architecture: string): string | undefined;
}

/**
 * Turns an artifact into a service, and speaks that service's protocol. The default export of adapters/engine/NAME/index.ts
 * is a class that implements this. Calls that take an endpoint throw `EngineError`.
 */
export interface Engine extends ModelCheck {
  // What it accepts.

  /** Refuses a model that it cannot lay out on the class's hardware. */
  vetHardware?(model: ModelFacts, hardware: HardwareClass): void;
  /** Refuses what Slipway allows and this engine does not. */
  vet?(params: GenerationParams): void;
  /** `tokens` is the context of all its slots together. `memoryNeedOf` is the usual estimate. */
  memoryNeed(outline: Pick<Inspection, 'artifact_bytes' | 'model'>, tokens: number): MemoryNeed;
  /** Whether its slots draw on one cache, so that it starts if a single context fits. */
  readonly sharesCache?: boolean;
  /** How many of a machine's GPUs it takes, if not all. */
  mostGpus?(hardware: HardwareClass): number;

  // How it is launched, in a pod or on this machine.

  /** The `program` of its services. No other engine may have the same, since a local manifest names nothing else. */
  readonly program: string;
  /** Pure. */
  serviceSpec(request: ServiceRequest): ServiceSpec;
  /** Refuses a machine on which it is not installed, unless `command` installs it. */
  refuseIfMissing(machine: Machine): void;
  /** What runs it on this machine. The service's arguments are added to it. */
  command(machine: Machine): Promise<string[]>;
  /** Variables that fit it to this machine. */
  tuning?(machine: Machine): Promise<Record<string, string>>;
  /** Those of this machine that it can use. */
  gpus(machine: Machine): Promise<UsableGpu[]>;
  /** For an engine that falls back on the processor: why the GPUs would not hold all of one that started now. */
  whyNoGpuRoom?(need: MemoryNeed, hardware: HardwareClass, machine: Machine): Promise<string | undefined>;
  /** From the log of its start, if that says. */
  devicesIn?(log: string[]): Devices | undefined;
  /** For an engine that falls back on the processor: why a GPU is idle, if one is. In a cluster there is no machine. */
  gpuWarning?(devices: Devices | undefined, hardware: HardwareClass, machine?: Machine): Promise<string | null>;

  // Its protocol.

  /** What `pool` gives. Hidden states are not normalized, and are for the artifact's head to turn into logits. */
  readonly pools: 'hidden states' | 'logits';
  isLoaded(endpoint: Endpoint, signal?: AbortSignal): Promise<boolean>;
  /** Its name and version. Null if it has no route that says. */
  build(endpoint: Endpoint, signal?: AbortSignal): Promise<string | null>;
  /** `addSpecial` adds the tokens, such as BOS, that the tokenizer puts round a whole input. */
  tokenize(endpoint: Endpoint, text: string, addSpecial: boolean, signal?: AbortSignal): Promise<number[]>;
  /** For a model that scores: one vector for each prompt. */
  pool(endpoint: Endpoint, prompts: number[][], signal?: AbortSignal): Promise<number[][]>;
  /** For a model that embeds: each prompt's pooled hidden state, not normalized. */
  embed(endpoint: Endpoint, prompts: number[][], signal?: AbortSignal): Promise<number[][]>;
  complete(endpoint: Endpoint, request: CompletionRequest, signal?: AbortSignal): Promise<Completion[]>;
  /** Each token of the prompt, given those before it. The very first has none, so its `logprob` is NaN. */
  scorePrompt(endpoint: Endpoint, request: ScoreRequest, signal?: AbortSignal): Promise<TokenLogprob[]>;
  /** With the special tokens spelled. */
  detokenize(endpoint: Endpoint, tokens: number[], signal?: AbortSignal): Promise<string>;

  // Its own way from a chat to a reply, through the model's chat template, its parsers and its grammars.

  /** It is asked once for each served model, and has none if `chat` could not stop at one of the end tokens. */
  parsers(endpoint: Endpoint, ending: Ending, signal?: AbortSignal): Promise<Parsers>;
  /** The prompt that `chat` would write. It throws a `Refusal` for what the template or the grammar cannot take. */
  chatPrompt(endpoint: Endpoint, request: PromptRequest, signal?: AbortSignal): Promise<ChatPrompt>;
  chat(endpoint: Endpoint, request: ChatRequest, signal?: AbortSignal): Promise<Answer>;
}

export type Engines = Record<EngineName, Engine>;
