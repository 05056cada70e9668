import { createHash } from 'node:crypto';
import { toFloats } from '../../domain/checkpoint/floats.js';
import type { PlannedTensor } from '../../domain/checkpoint/plan.js';
import { columnsAsRows, interleaveRows } from '../../domain/checkpoint/rearrange.js';
import { FLOAT_BYTES, type FloatTensor, type FloatType } from '../../domain/checkpoint/safetensors.js';
import type { Cursor } from '../../adapters/source/cursor.js';

const DIGEST_BYTES = 2 ** 20;

export interface Rows {
  tensor: PlannedTensor;
  firstRow: number;
  rows: number;
}

/** The type of the values that `RowReader` gives for a tensor. */
export function floatTypeOf(tensor: PlannedTensor): FloatType {
  const how = tensor.rearrangement?.type;
  return how === 'second-segment' || how === 'plus-one' ? 'F32' : tensor.source.dtype;
}

/** Reads a whole tensor, which had better be small. */
export async function readFloats(cursor: Cursor, { file, start, end, dtype }: FloatTensor): Promise<Float32Array> {
  const bytes = Buffer.allocUnsafe(end - start);
  await cursor.fill(bytes, file, start);
  return toFloats(bytes, dtype);
}

/** The same for tensors with the same values, if each is read as the same `type`, which is its own or F32. */
export async function digestOf(cursor: Cursor, tensor: FloatTensor, type: FloatType): Promise<string> {
  const hash = createHash('sha256');
  const buffer = Buffer.allocUnsafe(DIGEST_BYTES);
  for (let start = tensor.start; start < tensor.end; start += DIGEST_BYTES) {
    const block = buffer.subarray(0, tensor.end - start);
    await cursor.fill(block, tensor.file, start);
    hash.update(type === tensor.dtype ? block : toFloats(block, tensor.dtype));
  }
  return hash.digest('hex');
}

/** Gets rows' values in the output's order, and in the type that `floatTypeOf` says. */
export class RowReader {
  private scratch = Buffer.alloc(0);
  /** The tensor that `scratch` holds whole. */
  private loaded: PlannedTensor | undefined;
  private segments: Float32Array | undefined;

  constructor(private readonly cursor: Cursor) {}

  async read({ tensor, firstRow, rows }: Rows, into: Buffer): Promise<void> {
    const { source, rearrangement, columns } = tensor;
    if (rearrangement?.type === 'second-segment') {
      this.segments ??= await readFloats(this.cursor, rearrangement.segments);
      return this.readTwice({ tensor, firstRow, rows }, this.segments, into);
    }
    const width = FLOAT_BYTES[source.dtype];
    const rowBytes = columns * width;
    const target = into.subarray(0, rows * rowBytes);
    const position = source.start + firstRow * rowBytes;
    if (!rearrangement || rearrangement.type === 'stack') return this.cursor.fill(target, source.file, position);

    if (rearrangement.type === 'plus-one') {
      const values = await readFloats(this.cursor, { ...source, start: position, end: position + rows * rowBytes });
      return into.set(new Uint8Array(values.map((value) => value + 1).buffer));
    }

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

  private async readTwice({ tensor, firstRow, rows }: Rows, segments: Float32Array, into: Buffer): Promise<void> {
    const { source, columns } = tensor;
    const half = tensor.rows / 2;
    const rowBytes = columns * FLOAT_BYTES[source.dtype];
    // The rows may straddle the two halves.
    for (let done = 0; done < rows;) {
      const row = (firstRow + done) % half;
      const count = Math.min(rows - done, half - row);
      const start = source.start + row * rowBytes;
      const values = await readFloats(this.cursor, { ...source, start, end: start + count * rowBytes });
      // The engine adds the first segment's embedding to every token.
      if (firstRow + done >= half) {
        for (let i = 0; i < values.length; i++)
          values[i]! += segments[columns + (i % columns)]! - segments[i % columns]!;
      }
      into.set(new Uint8Array(values.buffer), done * columns * FLOAT_BYTES.F32);
      done += count;
    }
  }

  private scratchOf(length: number): Buffer {
    if (this.scratch.length < length) this.scratch = Buffer.allocUnsafeSlow(length);
    return this.scratch.subarray(0, length);
  }
}
