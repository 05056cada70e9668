import { usableProcessors } from '../../../adapters/system/cores.js';
import { usableMemory } from '../../../adapters/system/room.js';
import { Threads } from '../../../adapters/system/threads.js';
import { aligned } from '../../../domain/checkpoint/gguf.js';
import { FLOAT_BYTES, type FloatType } from '../../../domain/checkpoint/safetensors.js';
import type { TensorType } from '../../../domain/checkpoint/tensor-types.js';
import { SLACK_BYTES, type EncodeTask, type Flaw } from './encode.js';
import { loadGgml } from './ggml.js';
import { compileVectorKernels, sharedMemoryOf, type SharedMemory } from './vector.js';

export type { Flaw };

/** So many outrun the reading of any source, even at the slowest type. */
const MAX_THREADS = 32;
/** So many do at Q8_0. */
const MAX_Q8_THREADS = 3;
/** A thread and its slots cost about 12 MB. A container with little memory and no quota must not fill up with them. */
const MEMORY_PER_THREAD = 48 * 2 ** 20;
/** What all slots hold together. More threads get smaller chunks, down to a size that the reader can keep up with. */
const WEIGHTS_UNDER_WAY = 5 * 2 ** 20;
const MIN_CHUNK_WEIGHTS = 2 ** 19;

/** How the work is shared out. */
export interface Parallelism {
  threads: number;
  /** Two for each thread, so that none waits for its next, and one to read into. */
  slots: number;
  chunkWeights: number;
}

export function parallelismFor(tensors: { dtype: FloatType; type: TensorType }[]): Parallelism {
  const isSlow = tensors.some(({ dtype, type }) => type !== dtype && type !== 'Q8_0' && type !== 'F32');
  const affordable = Math.ceil(usableMemory() / MEMORY_PER_THREAD);
  const threads = Math.min(usableProcessors(), affordable, isSlow ? MAX_THREADS : MAX_Q8_THREADS);
  const slots = 2 * threads + 1;
  return { threads, slots, chunkWeights: Math.max(MIN_CHUNK_WEIGHTS, Math.floor(WEIGHTS_UNDER_WAY / slots)) };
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

  /** `weights` is the most that a chunk will have, and `types` are all that will be asked for. */
  static async start(
    ggmlLibrary: string,
    parallelism: Parallelism,
    weights: number,
    types: TensorType[],
  ): Promise<Kernels> {
    // This thread's hold keeps the library loaded as the others come and go.
    loadGgml(ggmlLibrary);
    const size = aligned(weights * FLOAT_BYTES.F32 + SLACK_BYTES);
    const memory = sharedMemoryOf(2 * parallelism.slots * size);
    const area = (index: number): Buffer => Buffer.from(memory.buffer, index * size, size);
    const slots = Array.from({ length: parallelism.slots }, (_, i) => ({ raw: area(2 * i), result: area(2 * i + 1) }));
    const data: ThreadData = { module: await compileVectorKernels(types), memory, ggmlLibrary };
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
