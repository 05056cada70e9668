import { z } from 'zod';
import { Defect, type JsonObject } from '../defect.js';
import type { Metadata } from '../gguf.js';
import type { SourceTensor } from '../safetensors.js';

/** How a tensor's values move on the way from transformers' layout to llama.cpp's. */
export type Rearrangement =
  | { type: 'transpose' }
  /** In each head, row `i` of the first half is followed by row `i` of the second: llama.cpp rotates neighbours. */
  | { type: 'interleave'; headSize: number }
  /** Gemma's norms multiply by one more than their weights, and llama.cpp's by the weights. */
  | { type: 'plus-one' }
  /** GGUF stacks a layer's experts in one tensor. */
  | { type: 'stack'; index: number; count: number };

/** A line of an architecture's table: the name in the checkpoint, the name in GGUF, the shape in the checkpoint. */
export type TensorRule = [source: string, target: string, shape: number[], rearrangement?: Rearrangement];

/** What one config.json asks for. */
export interface ModelLayout {
  /** Without the architecture's name in front. */
  metadata: Metadata;
  /** Without `tokenizer.ggml` in front. */
  tokenizerMetadata?: Metadata;
  contextLength: number;
  /** Whether the embedding is also the output matrix. */
  tied: boolean;
  /** The engine has no place for an output matrix, so one that is saved must be the embedding's copy. */
  alwaysTied?: boolean;
  /** Its source name is the embedding's. The output matrix, `lm_head.weight`, has the same shape. */
  embedding: TensorRule;
  /** Every other tensor. */
  tensors: TensorRule[];
  /** Vectors that follow from the config alone, by their GGUF names. */
  constants?: Record<string, Float32Array>;
  cacheBytesPerToken: number;
  /** BERT's embedding of segments, by its source name, where it has more than one. */
  segments?: string;
}

/** A linear layer, whose tensors are `<name>.weight` and perhaps `<name>.bias`. */
export interface HeadLayer {
  name: string;
  shape: [outputs: number, inputs: number];
  biased: boolean;
  activation: 'none' | 'tanh';
}

export interface Architecture {
  /** llama.cpp's name for it. */
  name: string;
  /** `model_type` in config.json. */
  modelType: string;
  /** What config.json may have under `architectures`. An encoder cannot chat. */
  classes: { chat?: string; classifier: string };
  /** Whose hidden state a classifier's head takes. */
  pooling: 'last' | 'cls';
  /** A classifier's layers after the backbone. */
  head(hidden: number, labels: number): HeadLayer[];
  /** Starts the names of the backbone's tensors in most checkpoints. The table leaves it out. */
  prefix: string;
  /** Buffers that older checkpoints carry, and the parts of a model that text does not pass through. */
  ignored: RegExp;
  /** The table's name for a tensor that some checkpoints name otherwise. */
  rename?(name: string): string;
  /** The tensors of the table that one saved tensor holds. */
  split?(tensor: SourceTensor): SourceTensor[];
  /**
   * Its checkpoints vary more than the table does. So `auto_map` may name the publisher's copy of the class, a tokenizer
   * or `model_type` that does not fit goes to llama.cpp's converter, and vLLM is left to check the tensors.
   */
  lenient?: boolean;
  /** Refuses a config that it cannot convert faithfully. */
  layout(config: JsonObject): ModelLayout;
}

export const dimension = z
  .int()
  .min(1)
  .max(2 ** 31);
export const layerCount = z.int().min(1).max(512);

/** Repeats one layer's table. `source` comes before the layer's number in the checkpoint's names. */
export function eachLayer(layers: number, source: string, rules: TensorRule[]): TensorRule[] {
  return Array.from({ length: layers }, (_, layer) =>
    rules.map(([from, to, ...rest]): TensorRule => [`${source}.${layer}.${from}`, `blk.${layer}.${to}`, ...rest]),
  ).flat();
}

export function linear(
  from: string,
  to: string,
  shape: [outputs: number, inputs: number],
  biased: boolean,
  how?: Rearrangement,
): TensorRule[] {
  const weight: TensorRule = [`${from}.weight`, `${to}.weight`, shape, how];
  return biased ? [weight, [`${from}.bias`, `${to}.bias`, [shape[0]], how]] : [weight];
}

export function layerNorm(from: string, to: string, size: number): TensorRule[] {
  return ['weight', 'bias'].map((part) => [`${from}.${part}`, `${to}.${part}`, [size]]);
}

/** The head that transformers gives every decoder. */
export const lastTokenScore: Pick<Architecture, 'pooling' | 'head'> = {
  pooling: 'last',
  head: (hidden, labels) => [{ name: 'score', shape: [labels, hidden], biased: false, activation: 'none' }],
};

/** A key and a value of `width` numbers in each layer, at two bytes a number. */
export function cacheBytesOf(layers: number, width: number): number {
  return layers * 2 * width * 2;
}

export function requireWholeHeads(hidden: number, heads: number): void {
  if (hidden % heads === 0) return;
  throw new Defect(
    `config.json asks for ${heads} heads, which do not divide its width of ${hidden}. ` +
      'Use the config that was saved with these weights.',
  );
}
