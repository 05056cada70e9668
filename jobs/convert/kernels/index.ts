import { availableParallelism } from 'node:os';
import { Threads } from '../../../adapters/system/threads.js';
import { aligned } from '../../../domain/checkpoint/gguf.js';
import { FLOAT_BYTES, type FloatType } from '../../../domain/checkpoint/safetensors.js';
import type { TensorType } from '../../../domain/checkpoint/tensor-types.js';
import { SLACK_BYTES, type EncodeTask, type Flaw } from './encode.js';
import { loadGgml } from './ggml.js';
import { compileVectorKernels, sharedMemoryOf, type SharedMemory } from './vector.js';

export type { Flaw };

/** Each thread costs about 10 MB. */
const MAX_THREADS = 12;
/** So many of our own kernel outrun the reading of any source. */
const MAX_VECTOR_THREADS = 3;
/** What all slots hold together. More threads get smaller chunks. */
const WEIGHTS_UNDER_WAY = 5 * 2 ** 20;

/** How the work is shared out. */
export interface Parallelism {
  threads: number;
  /** Two for each thread, so that none waits for its next, and one to read into. */
  slots: number;
  chunkWeights: number;
}

export function parallelismFor(tensors: { dtype: FloatType; type: TensorType }[]): Parallelism {
  const needsGgml = tensors.some(({ dtype, type }) => type !== dtype && type !== 'Q8_0' && type !== 'F32');
  const threads = Math.min(availableParallelism(), needsGgml ? MAX_THREADS : MAX_VECTOR_THREADS);
  const slots = 2 * threads + 1;
  return { threads, slots, chunkWeights: Math.floor(WEIGHTS_UNDER_WAY / slots) };
}

export interface ThreadData {
  module: object;
  memory: SharedMemory;
  ggmlLibrary: string;
}

/** Room for one chunk of weights before and after encoding, in memory that the threads share. */
export interface Slot {
  raw: Buffer;
  result: Buffer;
}

/** Encodes chunks of weights on worker threads, with no copying between them. */
export class Kernels {
  private constructor(
    private readonly threads: Threads<EncodeTask, Flaw | undefined>,
    private readonly free: Slot[],
  ) {}

  /** `weights` is the most that a chunk will have. */
  static async start(ggmlLibrary: string, parallelism: Parallelism, weights: number): Promise<Kernels> {
    // This thread's hold keeps the library loaded as the others come and go.
    loadGgml(ggmlLibrary);
    const size = aligned(weights * FLOAT_BYTES.F32 + SLACK_BYTES);
    const memory = sharedMemoryOf(2 * parallelism.slots * size);
    const area = (index: number): Buffer => Buffer.from(memory.buffer, index * size, size);
    const slots = Array.from({ length: parallelism.slots }, (_, i) => ({ raw: area(2 * i), result: area(2 * i + 1) }));
    const data: ThreadData = { module: await compileVectorKernels(), memory, ggmlLibrary };
    return new Kernels(new Threads('jobs/convert/kernels/thread.js', parallelism.threads, data), slots);
  }

  take(): Slot {
    const slot = this.free.pop();
    if (!slot) throw new RangeError('Every slot is in use.');
    return slot;
  }

  giveBack(slot: Slot): void {
    this.free.push(slot);
  }

  /** Writes the slot's first `count` weights to its result, unless they have a flaw. */
  encode({ raw, result }: Slot, dtype: FloatType, type: TensorType, count: number): Promise<Flaw | undefined> {
    return this.threads.run({ dtype, type, count, from: raw.byteOffset, to: result.byteOffset });
  }

  stop(): Promise<void> {
    return this.threads.stopIdle();
  }
}
