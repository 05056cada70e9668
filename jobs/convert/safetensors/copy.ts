import { Defect, quoted } from '../../../domain/checkpoint/defect.js';
import type { Merged } from '../../../domain/checkpoint/merge.js';
import { isFloatType, type FloatType } from '../../../domain/checkpoint/safetensors.js';
import type { Cursor } from '../../../adapters/source/cursor.js';
import type { Output } from '../parts.js';

const BLOCK_BYTES = 4 * 2 ** 20;
/** All set in a NaN or an infinity. */
const EXPONENT_BITS: Record<FloatType, number> = { F32: 0x7f800000, F16: 0x7c00, BF16: 0x7f80 };
/** Attention masks and the like, in which an infinity may be meant. */
const BUFFER = /\.(attn|attention)\.(masked_)?bias$/;

/** Copies tensors byte for byte, in the order in which they are best read. */
export async function writeMerged({ head, tensors }: Merged, cursor: Cursor, output: Output): Promise<void> {
  const largest = tensors.reduce((most, { source }) => Math.max(most, source.end - source.start), 0);
  const buffer = new Uint8Array(Math.min(largest, BLOCK_BYTES));
  await output.write(0, head);
  for (const { source, position } of tensors) {
    const { name, file, dtype, start, end } = source;
    for (let at = 0; at < end - start; at += BLOCK_BYTES) {
      const block = buffer.subarray(0, end - start - at);
      if (!output.needs(position + at, block.length)) continue;
      await cursor.fill(block, file, start + at);
      if (isFloatType(dtype) && !BUFFER.test(name) && !isFinite(block, dtype)) {
        throw new Defect(
          `the tensor ${quoted(name)} in ${file} holds a NaN or an infinite weight. ` +
            'Training diverged or the file is damaged: use an earlier checkpoint.',
        );
      }
      await output.write(position + at, block);
    }
  }
}

function isFinite({ buffer, length }: Uint8Array, dtype: FloatType): boolean {
  const words = dtype === 'F32' ? new Int32Array(buffer, 0, length / 4) : new Uint16Array(buffer, 0, length / 2);
  const exponent = EXPONENT_BITS[dtype];
  for (let index = 0; index < words.length; index++) if ((words[index]! & exponent) === exponent) return false;
  return true;
}
