import { promisify } from 'node:util';
import koffi from 'koffi';
import type { FloatType } from '../../domain/checkpoint/safetensors.js';
import { TENSOR_TYPES, type TensorType } from '../../domain/checkpoint/tensor-types.js';
import { messageOf, Refusal } from '../../domain/errors.js';

/** llama.cpp's own kernels. They run on Node's thread pool, and trust the caller about the buffers' lengths. */
export interface Kernels {
  widen(type: Exclude<FloatType, 'F32'>, from: Uint8Array, floats: Uint8Array, count: number): Promise<unknown>;
  quantize(type: TensorType, floats: Uint8Array, to: Uint8Array, rows: number, columns: number): Promise<unknown>;
}

type NativeCall = (...values: unknown[]) => Promise<unknown>;

// koffi unloads a library that is no longer referenced, and ggml aborts the process if it is loaded a second time.
const libraries = new Map<string, ReturnType<typeof koffi.load>>();

export function loadKernels(path: string): Kernels {
  try {
    const library = libraries.get(path) ?? koffi.load(path);
    libraries.set(path, library);
    const bind = (prototype: string): NativeCall => promisify(library.func(prototype).async) as NativeCall;
    const wideners = {
      F16: bind('void ggml_fp16_to_fp32_row(const void *from, void *to, int64_t count)'),
      BF16: bind('void ggml_bf16_to_fp32_row(const void *from, void *to, int64_t count)'),
    };
    const quantizeChunk = bind(
      'size_t ggml_quantize_chunk(int type, const void *from, void *to, int64_t start, int64_t rows, ' +
        'int64_t columns, const void *importance)',
    );
    return {
      widen: (type, from, floats, count) => wideners[type](from, floats, count),
      quantize: (type, floats, to, rows, columns) =>
        quantizeChunk(TENSOR_TYPES[type].id, floats, to, 0, rows, columns, null),
    };
  } catch (error) {
    throw new Refusal(
      `Cannot load ggml from ${path} (${messageOf(error)}). \`slipway doctor\` shows what is installed.`,
    );
  }
}
