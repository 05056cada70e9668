import { z } from 'zod';
import type { JsonObject } from '../defect.js';
import type { Metadata } from '../gguf.js';

/** How a tensor's values move on the way from transformers' layout to llama.cpp's. */
export type Rearrangement =
  | { type: 'transpose' }
  /** In each head, row `i` of the first half is followed by row `i` of the second: llama.cpp rotates neighbours. */
  | { type: 'interleave'; headSize: number };

/** A line of an architecture's table: the name in the checkpoint, the name in GGUF, the shape in the checkpoint. */
export type TensorRule = [source: string, target: string, shape: number[], rearrangement?: Rearrangement];

/** What one config.json asks for. */
export interface Blueprint {
  /** Without the architecture's name in front. */
  metadata: Metadata;
  contextLength: number;
  vocabularySize: number;
  /** Whether the embedding is also the output matrix. */
  tied: boolean;
  /** Its source name is the embedding's. The output matrix, `lm_head.weight`, has the same shape. */
  embedding: TensorRule;
  /** Every other tensor. */
  tensors: TensorRule[];
  /** Vectors that follow from the config alone, by their GGUF names. */
  constants?: Record<string, Float32Array>;
}

export interface Architecture {
  /** llama.cpp's name for it. */
  name: string;
  /** What config.json may have under `architectures`. */
  classes: string[];
  /** Starts the names of the backbone's tensors in most checkpoints. The table leaves it out. */
  prefix: string;
  /** Buffers that older checkpoints carry, and that hold nothing learned. */
  ignored: RegExp;
  /** Refuses a config that it cannot convert faithfully. */
  blueprint(config: JsonObject): Blueprint;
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
