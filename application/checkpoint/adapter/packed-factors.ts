import type { Cursor } from '../../../adapters/source/cursor.js';
import type { Factor } from '../../../domain/checkpoint/adapter/weights.js';
import { FLOAT_BYTES } from '../../../domain/checkpoint/safetensors.js';

/** A layer has two pairs. */
const HELD = 4;

/** Holds the tensors that a layer's experts share, since each expert's numbers are strewn all over them. */
export class PackedFactors {
  /** By where they start in the adapter's file, oldest first. */
  private readonly held = new Map<number, Uint8Array<ArrayBuffer>>();

  constructor(private readonly adapter: Cursor) {}

  /** Fills `into` with the numbers of an expert's share, from the one at `from`. */
  async fill(into: Uint8Array, factor: Required<Factor>, from: number): Promise<void> {
    const whole = this.held.get(factor.start) ?? (await this.load(factor));
    const Numbers = FLOAT_BYTES[factor.dtype] === 4 ? Uint32Array : Uint16Array;
    const all = new Numbers(whole.buffer);
    const wanted = new Numbers(into.buffer as ArrayBuffer, into.byteOffset, into.length / Numbers.BYTES_PER_ELEMENT);
    const { first, step } = factor.share;
    for (let i = 0; i < wanted.length; i++) wanted[i] = all[first + (from + i) * step]!;
  }

  private async load({ file, start, end }: Factor): Promise<Uint8Array<ArrayBuffer>> {
    const [oldest] = this.held.size < HELD ? [] : this.held;
    if (oldest) this.held.delete(oldest[0]);
    const bytes = oldest?.[1].length === end - start ? oldest[1] : new Uint8Array(end - start);
    await this.adapter.fill(bytes, file, start);
    this.held.set(start, bytes);
    return bytes;
  }
}
