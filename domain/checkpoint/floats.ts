import type { FloatType } from './safetensors.js';

/** For the few tensors whose values are needed in JavaScript. The rest are widened by native kernels. */
export function toFloats(bytes: Uint8Array, dtype: FloatType): Float32Array {
  const { buffer } = new Uint8Array(bytes);
  if (dtype === 'F32') return new Float32Array(buffer);
  const halves = new Uint16Array(buffer);
  const floats = new Float32Array(halves.length);
  const bits = new Uint32Array(floats.buffer);
  for (let i = 0; i < halves.length; i++) {
    if (dtype === 'BF16') bits[i] = halves[i]! << 16;
    else floats[i] = fromHalf(halves[i]!);
  }
  return floats;
}

function fromHalf(bits: number): number {
  const sign = bits & 0x8000 ? -1 : 1;
  const exponent = (bits >> 10) & 0x1f;
  const fraction = bits & 0x3ff;
  if (exponent === 0x1f) return fraction ? NaN : sign * Infinity;
  return exponent === 0 ? sign * fraction * 2 ** -24 : (sign * (0x400 + fraction) * (1 << exponent)) / 2 ** 25;
}
