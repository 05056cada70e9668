import koffi from 'koffi';
import type { FloatType } from '../../../domain/checkpoint/safetensors.js';
import { TENSOR_TYPES, type TensorType } from '../../../domain/checkpoint/tensor-types.js';
import { messageOf, Refusal } from '../../../domain/support/errors.js';

/** llama.cpp's own kernels. They trust the caller about the buffers' lengths. */
export interface Ggml {
  widen(type: Exclude<FloatType, 'F32'>, from: Uint8Array, floats: Uint8Array, count: number): void;
  /** `count` is a whole number of the type's blocks. */
  quantize(type: TensorType, floats: Uint8Array, to: Uint8Array, count: number): void;
}

type NativeCall = (...values: unknown[]) => unknown;

// koffi unloads a library that is no longer referenced, and ggml aborts the process if it is loaded a second time.
const libraries = new Map<string, ReturnType<typeof koffi.load>>();

export function loadGgml(path: string): Ggml {
  try {
    const library = libraries.get(path) ?? koffi.load(path);
    libraries.set(path, library);
    const bind = (prototype: string): NativeCall => library.func(prototype) as NativeCall;
    const wideners = {
      F16: bind('void ggml_fp16_to_fp32_row(const void *from, void *to, int64_t count)'),
      BF16: bind('void ggml_bf16_to_fp32_row(const void *from, void *to, int64_t count)'),
    };
    const quantizeChunk = bind(
      'size_t ggml_quantize_chunk(int type, const void *from, void *to, int64_t start, int64_t rows, ' +
        'int64_t columns, const void *importance)',
    );
    return {
      widen: (type, from, floats, count) => void wideners[type](from, floats, count),
      // With no importance matrix each block stands alone, so any run of blocks can pass for one row.
      quantize: (type, floats, to, count) => void quantizeChunk(TENSOR_TYPES[type].id, floats, to, 0, 1, count, null),
    };
  } catch (error) {
    throw new Refusal(
      `Cannot load ggml from ${path} (${messageOf(error)}). \`slipway doctor\` shows what is installed.`,
    );
  }
}
