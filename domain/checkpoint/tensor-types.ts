import type { GgufQuantization } from '../artifact/quantization.js';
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
  /** GGUF names. A matrix's shape is its rows, then its columns. A stack's has its experts in front. */
  tensors: { name: string; shape: number[] }[];
}

export const MIXES: Record<GgufQuantization, Mix> = {
  bf16: mixOf(32, 'BF16'),
  f16: mixOf(1, 'F16'),
  q8_0: mixOf(7, 'Q8_0'),
  q6_k: mixOf(18, 'Q6_K'),
  q5_k_m: mixOf(17, 'Q5_K', { output: 'Q6_K', sensitive: 'Q6_K' }),
  q4_k_m: mixOf(15, 'Q4_K', { output: 'Q6_K', sensitive: 'Q6_K', valuesOf70B: 'Q5_K', outputOf8Experts: 'Q5_K' }),
  q4_0: mixOf(2, 'Q4_0', { output: 'Q6_K' }),
};

/** The matrices that get more bits than the rest. */
interface Exceptions {
  /** The output matrix, which is the embedding in a tied model. */
  output?: TensorType;
  /** Attention's values and the feed-forward's way down, in about half of the layers. */
  sensitive?: TensorType;
  /** Attention's values in the other layers of a 70B model, where they are small. */
  valuesOf70B?: TensorType;
  /** Attention's output in a model with eight experts. */
  outputOf8Experts?: TensorType;
}

const KEPT_WHOLE = /(?<!weight)$|(_norm|ffn_gate_inp)\.weight$|^(position_embd|token_types)\.weight$/;
const SENSITIVE = /^blk\.(\d+)\.(attn_v|attn_qkv|ffn_down|ffn_down_exps)\.weight$/;
/** For rows that 256 does not divide. */
const SMALLER_BLOCKS: Partial<Record<TensorType, TensorType>> = { Q4_K: 'Q5_0', Q5_K: 'Q5_1', Q6_K: 'Q8_0' };

function mixOf(fileType: number, usual: TensorType, exceptions: Exceptions = {}): Mix {
  const typesOf = (model: ModelOutline): TensorType[] => {
    const output = model.tensors.some(({ name }) => name === 'output.weight') ? 'output.weight' : 'token_embd.weight';
    const wantedFor = (name: string): TensorType | undefined => {
      if (name === output) return exceptions.output;
      // Beside Mixtral's eight experts, attention is so small that more bits cost little.
      if (model.metadata.expert_count?.value === 8 && TENSOR_TYPES[usual].block > 1) {
        if (/\.attn_[kv]\./.test(name)) return 'Q8_0';
        if (name.includes('.attn_output.')) return exceptions.outputOf8Experts;
      }
      const [, layer, role] = SENSITIVE.exec(name) ?? [];
      if (!role) return undefined;
      if (getsMoreBits(Number(layer), Number(model.metadata.block_count?.value))) return exceptions.sensitive;
      return role.startsWith('attn') && is70B(model) ? exceptions.valuesOf70B : undefined;
    };
    return model.tensors.map(({ name, shape }) =>
      shape.slice(0, -1).every((length) => length === 1) || KEPT_WHOLE.test(name)
        ? 'F32'
        : fitted(wantedFor(name) ?? usual, shape.at(-1)!),
    );
  };
  return { fileType, typesOf };
}

/** The first and the last eighth of the layers, and every third one between. */
function getsMoreBits(layer: number, layers: number): boolean {
  const eighth = Math.floor(layers / 8);
  return layer < eighth || layer >= Math.floor((7 * layers) / 8) || (layer - eighth) % 3 === 2;
}

/** llama.cpp tells it by the number of layers. A Llama that has as many without grouped queries is the 65B. */
function is70B({ architecture, metadata }: ModelOutline): boolean {
  const heads = metadata['attention.head_count']?.value;
  const grouped = (metadata['attention.head_count_kv']?.value ?? heads) !== heads;
  return metadata.block_count?.value === 80 && (architecture === 'qwen2' || (architecture === 'llama' && grouped));
}

function fitted(type: TensorType, columns: number): TensorType {
  return [type, SMALLER_BLOCKS[type]].find((each) => each && columns % TENSOR_TYPES[each].block === 0) ?? 'F16';
}
