import type { PlannedTensor } from '../../domain/checkpoint/plan.js';
import { columnsAsRows, interleaveRows } from '../../domain/checkpoint/rearrange.js';
import { FLOAT_BYTES, type FloatType } from '../../domain/checkpoint/safetensors.js';
import type { Cursor } from './cursor.js';

export interface Rows {
  tensor: PlannedTensor;
  firstRow: number;
  rows: number;
}

/** The type of the values that `RowReader` gives for a tensor. */
export function floatTypeOf(tensor: PlannedTensor): FloatType {
  return tensor.source.dtype;
}

/** Gets rows' values in the output's order, still in the source's type. */
export class RowReader {
  private scratch = Buffer.alloc(0);
  /** The tensor that `scratch` holds whole. */
  private loaded: PlannedTensor | undefined;

  constructor(private readonly cursor: Cursor) {}

  async read({ tensor, firstRow, rows }: Rows, into: Buffer): Promise<void> {
    const { source, rearrangement, columns } = tensor;
    const width = FLOAT_BYTES[source.dtype];
    const rowBytes = columns * width;
    const target = into.subarray(0, rows * rowBytes);
    const position = source.start + firstRow * rowBytes;
    if (!rearrangement) return this.cursor.fill(target, source.file, position);

    if (rearrangement.type === 'interleave') {
      const unordered = this.scratchOf(target.length);
      await this.cursor.fill(unordered, source.file, position);
      this.loaded = undefined;
      return interleaveRows(unordered, target, rowBytes, rearrangement.headSize);
    }
    // Each output row needs a value from every source row, so this alone is read whole.
    const matrix = this.scratchOf(source.end - source.start);
    if (this.loaded !== tensor) await this.cursor.fill(matrix, source.file, source.start);
    this.loaded = tensor;
    columnsAsRows(matrix, target, columns, firstRow, width);
  }

  private scratchOf(length: number): Buffer {
    if (this.scratch.length < length) this.scratch = Buffer.allocUnsafeSlow(length);
    return this.scratch.subarray(0, length);
  }
}
