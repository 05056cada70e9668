// Every thread loads this, so it takes only a type from a module that would bring zod along.
import type { FloatType } from '../../../domain/checkpoint/safetensors.js';
import { bytesOf, TENSOR_TYPES, type TensorType } from '../../../domain/checkpoint/tensor-types.js';
import type { Ggml } from './ggml.js';
import type { SharedMemory, VectorKernels } from './vector.js';
import { isKType, WORK_BYTES } from './wasm/layout.js';

/** So many bytes after the weights, and after their result, may be overwritten. */
export const SLACK_BYTES = WORK_BYTES;

/** `from` and `to` are addresses in the shared memory. */
export interface EncodeTask {
  dtype: FloatType;
  type: TensorType;
  count: number;
  from: number;
  to: number;
}

/** Why weights cannot be stored. */
export type Flaw = 'nan' | 'infinite' | 'too large';

/** The bits of some magnitudes in each float type. */
const MAGNITUDES: Record<FloatType, { infinity: number; twoTo15: number; twoTo29: number }> = {
  F32: { infinity: 0x7f800000, twoTo15: 0x47000000, twoTo29: 0x4e000000 },
  BF16: { infinity: 0x7f80, twoTo15: 0x4700, twoTo29: 0x4e00 },
  F16: { infinity: 0x7c00, twoTo15: 0x7800, twoTo29: Infinity },
};

/** Where in a block its 16-bit floats are. They are what overflows. */
const HALVES_AT: Record<TensorType, number[]> = {
  F32: [],
  F16: [0],
  BF16: [0],
  Q4_0: [0],
  Q4_1: [0, 2],
  Q5_0: [0],
  Q5_1: [0, 2],
  Q8_0: [0],
  Q2_K: [80, 82],
  Q3_K: [108],
  Q4_K: [0, 2],
  Q5_K: [0, 2],
  Q6_K: [208],
};

/** So many weights are widened at a time, which keeps them in the processor's cache. */
const SLICE_WEIGHTS = 2 ** 15;

/** Returns a function that checks weights and writes them in another type. */
export function encoderOn(
  memory: SharedMemory,
  vector: VectorKernels,
  ggml: Ggml,
): (task: EncodeTask) => Flaw | undefined {
  const bytes = Buffer.from(memory.buffer);
  const widened = new Uint8Array(bytesOf('F32', SLICE_WEIGHTS));

  const throughGgml = ({ dtype, type, count, from, to }: EncodeTask): void => {
    for (let done = 0; done < count; done += SLICE_WEIGHTS) {
      const length = Math.min(SLICE_WEIGHTS, count - done);
      const raw = bytes.subarray(from + bytesOf(dtype, done));
      if (dtype !== 'F32') ggml.widen(dtype, raw, widened, length);
      ggml.quantize(type, dtype === 'F32' ? raw : widened, bytes.subarray(to + bytesOf(type, done)), length);
    }
  };

  const overflowed = ({ type, count, to }: EncodeTask): boolean => {
    const { infinity } = MAGNITUDES[type === 'BF16' ? 'BF16' : 'F16'];
    for (let block = to; block < to + bytesOf(type, count); block += TENSOR_TYPES[type].bytes) {
      if (HALVES_AT[type].some((at) => (bytes.readUInt16LE(block + at) & 0x7fff) >= infinity)) return true;
    }
    return false;
  };

  return (task) => {
    const { dtype, type, count, from, to } = task;
    const { infinity, twoTo15, twoTo29 } = MAGNITUDES[dtype];
    const end = from + bytesOf(dtype, count);
    bytes.fill(0, end, end + SLACK_BYTES);
    const largest = type === 'Q8_0' ? vector[`Q8_0_${dtype}`](from, end, to) : vector[`largest_${dtype}`](from, end);
    if (largest >= infinity) return largest === infinity ? 'infinite' : 'nan';
    // No block can hold this much, and a kernel's own sums might overflow and leave no trace in the result.
    if (largest >= twoTo29 && TENSOR_TYPES[type].block > 1) return 'too large';

    if (type === dtype) bytes.copyWithin(to, from, end);
    else if (isKType(type)) vector[`${type}_${dtype}`](from, end, to, end);
    else if (type !== 'Q8_0') throughGgml(task);
    return largest >= twoTo15 && overflowed(task) ? 'too large' : undefined;
  };
}
