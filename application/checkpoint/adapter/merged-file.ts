import { Cursor } from '../../../adapters/source/cursor.js';
import type { FileReader, Source } from '../../../adapters/source/source.js';
import type { MergedFile, PlacedTensor } from '../../../domain/checkpoint/adapter/layout.js';
import type { Side } from '../../../domain/checkpoint/adapter/weights.js';
import { startKernel, type Kernel } from './kernel.js';
import { MergedRows } from './merged-rows.js';
import { PackedFactors } from './packed-factors.js';

/** Reads a file of the merged model. Its head is in memory, so reading only that asks neither source for anything. */
export class MergedReader implements FileReader {
  readonly size: number;
  private readonly cursors: { from: Cursor; adapter: Cursor };
  private readonly packed: PackedFactors;
  private kernel: Kernel | undefined;
  private rows: MergedRows | undefined;

  /** `idleKernels` outlives the reader, since a kernel's memory is slow to be collected. */
  constructor(
    private readonly file: MergedFile,
    sources: Record<Side, Source>,
    private readonly idleKernels: Kernel[],
  ) {
    this.size = file.size;
    this.cursors = { from: new Cursor(sources[file.side]), adapter: new Cursor(sources.adapter) };
    this.packed = new PackedFactors(this.cursors.adapter);
  }

  async read(position: number, into: Uint8Array): Promise<number> {
    const { head, tensors } = this.file;
    const wanted = Buffer.from(into.buffer, into.byteOffset, Math.max(0, Math.min(into.length, this.size - position)));
    const end = position + wanted.length;
    wanted.set(head.subarray(position, end));
    for (const placed of tensors) {
      const start = Math.max(position, placed.start);
      const stop = Math.min(end, placed.end);
      if (start < stop)
        await this.fill(wanted.subarray(start - position, stop - position), placed, start - placed.start);
    }
    return wanted.length;
  }

  async close(): Promise<void> {
    if (this.kernel) this.idleKernels.push(this.kernel);
    this.kernel = this.rows = undefined;
    await Promise.all([this.cursors.from.close(), this.cursors.adapter.close()]);
  }

  private async fill(into: Buffer, { tensor, computedAs }: PlacedTensor, position: number): Promise<void> {
    if (!computedAs) return this.cursors.from.fill(into, tensor.weight.file, tensor.weight.start + position);
    this.kernel ??= this.idleKernels.pop() ?? (await startKernel());
    if (this.rows?.tensor !== tensor) {
      this.rows = new MergedRows(tensor, computedAs, this.kernel, this.cursors, this.packed);
    }
    return this.rows.read(position, into);
  }
}
