import type { TextRules } from '../../domain/checkpoint/tokenizer/text-rules.js';
import type { EngineName } from '../../domain/workload/engines.js';
import type { GenerationParams } from '../../domain/inference/generation.js';
import type { HardwareClass } from '../../domain/capacity/hardware.js';
import type { Devices } from '../../domain/workload/served-by.js';
import type { ServiceSpec } from '../../domain/workload/spec.js';
import type { Endpoint } from '../runtime/runtime.js';

export interface ServiceRequest extends Pick<ServiceSpec, 'name' | 'owner' | 'artifact_uri'> {
  /** Input and output tokens of one request, together. */
  context_tokens: number;
  /** For a model that scores: whose hidden state counts. */
  pooling?: 'last' | 'cls';
  /** What Slipway does to a text before the engine sees it. */
  text_rules?: TextRules;
  /** Requests that it works on at once. */
  slots: number;
  /** Memory for prompts that have lost their slot, and may come again. */
  prompt_cache_bytes?: number;
  threads?: number;
  hardware?: HardwareClass;
}

export interface CompletionRequest {
  prompt: number[];
  params: GenerationParams;
  /** How many replies to sample in one batch: at most the engine's slots, and 1 with `onText`. Default 1. */
  count?: number;
  seed?: number;
  /** Whether the engine may skip the part of the prompt that it has read before. */
  prompt_cache: boolean;
  /** Spellings of tokens that end the reply, besides the checkpoint's own. One that is not a token is matched as text. */
  end_tokens?: string[];
  /** For an engine that also stops at tokens of its own choosing: what that one writes, unless it does end a reply. */
  textPast?: (token: number) => Promise<string | undefined>;
  /** Write exactly `max_output_tokens`. */
  ignore_end?: boolean;
  /** Streams the reply: called with each piece of text as it comes. A piece is one token, or a few that were held back. */
  onText?: (text: string) => void;
}

export interface Completion {
  text: string;
  finish_reason: 'stop' | 'length';
  input_tokens: number;
  output_tokens: number;
  cached_tokens: number;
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

/** Turns an artifact into a service, and speaks that service's protocol. Its calls throw `EngineError`. */
export interface Engine {
  /** What `pool` gives. Hidden states are not normalized, and are for the artifact's head to turn into logits. */
  readonly pools: 'hidden states' | 'logits';
  /** Refuses what Slipway allows and this engine does not. */
  vet?(params: GenerationParams): void;
  /** Pure. */
  serviceSpec(request: ServiceRequest): ServiceSpec;
  isLoaded(endpoint: Endpoint, signal?: AbortSignal): Promise<boolean>;
  /** Its name and version. Null if it has no route that says. */
  build(endpoint: Endpoint, signal?: AbortSignal): Promise<string | null>;
  /** From the log of its start, if that says. */
  devicesIn?(log: string[]): Devices | undefined;
  /** `addSpecial` adds the tokens, such as BOS, that the tokenizer puts round a whole input. */
  tokenize(endpoint: Endpoint, text: string, addSpecial: boolean, signal?: AbortSignal): Promise<number[]>;
  /** For a model that scores: one vector for each prompt. */
  pool(endpoint: Endpoint, prompts: number[][], signal?: AbortSignal): Promise<number[][]>;
  complete(endpoint: Endpoint, request: CompletionRequest, signal?: AbortSignal): Promise<Completion[]>;
}

export type Engines = Record<EngineName, Engine>;
