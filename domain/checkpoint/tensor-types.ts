import type { Quantization } from '../quantization.js';
import type { Metadata } from './gguf.js';

/** ggml's tensor types: its number for each, and how many bytes a block of how many weights takes. */
export const TENSOR_TYPES = {
  F32: { id: 0, block: 1, bytes: 4 },
  F16: { id: 1, block: 1, bytes: 2 },
  Q4_0: { id: 2, block: 32, bytes: 18 },
  Q4_1: { id: 3, block: 32, bytes: 20 },
  Q5_0: { id: 6, block: 32, bytes: 22 },
  Q5_1: { id: 7, block: 32, bytes: 24 },
  Q8_0: { id: 8, block: 32, bytes: 34 },
  Q2_K: { id: 10, block: 256, bytes: 84 },
  Q3_K: { id: 11, block: 256, bytes: 110 },
  Q4_K: { id: 12, block: 256, bytes: 144 },
  Q5_K: { id: 13, block: 256, bytes: 176 },
  Q6_K: { id: 14, block: 256, bytes: 210 },
  BF16: { id: 30, block: 1, bytes: 2 },
} as const;
export type TensorType = keyof typeof TENSOR_TYPES;

export function bytesOf(type: TensorType, weights: number): number {
  return (weights / TENSOR_TYPES[type].block) * TENSOR_TYPES[type].bytes;
}

/** What a quantization does to each tensor. */
export interface Mix {
  /** GGUF's `general.file_type`. */
  fileType: number;
  /** A type for each tensor, in their order. */
  typesOf(model: ModelOutline): TensorType[];
}

/** All that llama-quantize looks at when it chooses types. */
export interface ModelOutline {
  /** llama.cpp's name for it. */
  architecture: string;
  /** Without the architecture's name in front. */
  metadata: Metadata;
  /** GGUF names. A matrix's shape is its rows, then its columns. */
  tensors: { name: string; shape: number[] }[];
}

export const MIXES: Record<Quantization, Mix> = {
  q8_0: {
    fileType: 7,
    typesOf: ({ tensors }) =>
      tensors.map(({ name, shape: [, columns] }) => {
        if (columns === undefined || name === 'position_embd.weight') return 'F32';
        return columns % TENSOR_TYPES.Q8_0.block === 0 ? 'Q8_0' : 'F16';
      }),
  },
};
