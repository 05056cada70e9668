import koffi from 'koffi';

const LARGEST_PIECE = 2 ** 30;
const SMALLEST_PIECE = 2 ** 21;

/** The first card that CUDA shows, by its driver's own account. It plays another program that takes the memory. */
export class Card {
  private readonly cuda = koffi.load('libcuda.so.1');
  private readonly held: (number | bigint)[] = [];

  constructor() {
    const context = [null];
    this.call('cuInit(unsigned int)', 0);
    this.call('cuDevicePrimaryCtxRetain(_Out_ void **, int)', context, 0);
    this.call('cuCtxSetCurrent(void *)', context[0]);
  }

  /** In bytes. */
  free() {
    const free = [0];
    this.call('cuMemGetInfo_v2(_Out_ size_t *, _Out_ size_t *)', free, [0]);
    return Number(free[0]);
  }

  /** Takes all but about `bytes`, until `release`. */
  leave(bytes: number) {
    for (let piece = LARGEST_PIECE; piece >= SMALLEST_PIECE; piece /= 2) {
      while (this.free() - piece >= bytes) {
        const address = [0];
        this.call('cuMemAlloc_v2(_Out_ uint64_t *, size_t)', address, piece);
        this.held.push(address[0]!);
      }
    }
  }

  release() {
    for (const address of this.held.splice(0)) this.call('cuMemFree_v2(uint64_t)', address);
  }

  private call(signature: string, ...args: unknown[]) {
    const status: number = this.cuda.func(`int ${signature}`)(...args);
    if (status !== 0) throw new Error(`${signature} gave CUDA's error ${status}`);
  }
}
