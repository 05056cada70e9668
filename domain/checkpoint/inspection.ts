import type { TextRules } from './tokenizer/text-rules.js';
import type { SourceRef } from './source.js';

/** A source fixed to the content that was inspected. It travels in workflow history: small, and with no secret. */
export interface PinnedSource {
  ref: SourceRef;
  /** The Hub commit, or a digest of the files on disk. */
  revision: string;
  /** Stands for the inodes, sizes and times of files on disk. While it holds they need no second hashing. */
  stamp?: string;
  /** Of an adapter: the model that it is merged into. */
  base?: Omit<PinnedSource, 'base'>;
}

export const MODEL_KINDS = ['chat', 'reward', 'classifier', 'embedding'] as const;

/** Whose hidden state counts: the last token's, the first's, or all alike. */
export type Pooling = 'last' | 'cls' | 'mean';

/** What a checkpoint's config and headers say about it. */
export interface ModelFacts {
  kind: (typeof MODEL_KINDS)[number];
  architecture: string;
  num_parameters: number;
  context_length: number;
  /** With longrope: an engine that is given a longer context than this computes short texts differently too. */
  short_context?: number;
  /** What the artifact will hold: a ready GGUF keeps its own. */
  quantization: string;
  /** Jinja source. */
  chat_template: string | null;
  /** The tokens that the template reads by their roles, such as `pad_token`. One that the tokenizer lacks is absent. */
  named_tokens?: Record<string, string>;
  bos_token: string | null;
  eos_token: string | null;
  /** Those that end a reply, where the artifact does not list them. */
  end_tokens?: string[];
  /** Spellings that a user's text must not turn into tokens. */
  special_tokens: string[];
  /** What the engine's key-value cache takes for each token of context, at 16 bits. Null if the headers do not say. */
  cache_bytes_per_token: number | null;
  /** Null for a chat model. */
  scoring: ClassifierScoring | null;
  /** For `textForEngine`. Most tokenizers need none. */
  text_rules?: TextRules;
  /** Of a safetensors artifact: the numbers of GPUs over which its layers can be split. */
  gpu_splits?: number[];
}

/** How a reward model or classifier gets from tokens to scores, or an embedding model to a vector. */
export interface ClassifierScoring {
  pooling: Pooling;
  /** One for each output. An embedding model has none. */
  labels: string[];
  /** What turns logits into scores, as transformers' text-classification pipeline would. */
  activation: 'none' | 'sigmoid' | 'softmax';
  /** With `last` pooling, transformers skips this token at the input's end. */
  pad_token_id: number | null;
  /**
   * llama.cpp takes every token to be of BERT's first segment. So the artifact has each embedding a second time, with
   * the second segment's added in, and a pair's second text is sent with this added to its token ids.
   */
  second_segment_offset: number | null;
  /** The model tells a pair's texts apart by their segments, and its engine cannot. */
  single_text?: boolean;
  /** Of an embedding model. `prompt` goes before every text. */
  embedding?: { normalizes: boolean; lowercases: boolean; prompt: string };
}

export function outputLabelsOf({ scoring }: ModelFacts): string[] | null {
  return scoring && !scoring.embedding ? scoring.labels : null;
}

export interface Inspection {
  source: PinnedSource;
  /** Which model in a trainer's output folder this is, and why. */
  choice?: string;
  /** The artifact's name, made from its content: 32 lower-case hex digits. */
  artifact: string;
  model: ModelFacts;
  /** Of the files that the conversion will read. */
  source_bytes: number;
  /** Of the model file. An estimate where another program makes it. */
  artifact_bytes: number;
  /** Disk that the job needs for a while, beside the store. */
  scratch_bytes: number;
  /** Who makes the model file: Slipway in one pass, a Python program, or nobody for a ready GGUF. */
  converter: 'slipway' | 'llama.cpp' | 'llm-compressor' | 'none';
  /** How many tensors have each type. Empty where that is not known in advance. */
  tensor_types: Record<string, number>;
}
