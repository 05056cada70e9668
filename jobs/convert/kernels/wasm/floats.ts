import type { FloatType } from '../../../../domain/checkpoint/safetensors.js';
import {
  add,
  and,
  choose,
  each,
  floats,
  get,
  int,
  less,
  locals,
  mul,
  set,
  splat,
} from '../../../../adapters/system/wasm-text.js';

/** The busiest constants live in locals, because V8 would build each anew wherever it is used. */
const CONSTANTS = {
  one: 1,
  /** 1.5 × 2^23. Adding it rounds a small float, and leaves the integer in the sum's low bits. */
  rounder: 0x4b400000,
  fraction: 0x007fffff,
  high_half: 0xffff0000,
  unsigned_16: 0x7fff7fff,
  unsigned_32: 0x7fffffff,
  /** Where an F16's sign, exponent and fraction lie in an F32. */
  f16_fields: 0x8fffe000,
  /** 2^112, the ratio of the two types' exponent biases. */
  f16_rebias: 0x77800000,
};

export const GLOBALS = each(Object.entries(CONSTANTS), ([name, bits]) => `(global $${name} (mut v128) ${splat(bits)})`);

/** Comes after a function's own locals. */
export const WITH_CONSTANTS = `
  ${locals('v128', Object.keys(CONSTANTS))}
  ${each(Object.keys(CONSTANTS), (name) => set(name, `(global.get $${name})`))}`;

export interface Format {
  bits: 16 | 32;
  /** Four floats from the top `bits` of each 32-bit lane. The rest of a lane is zero. */
  widen(lanes: string): string;
}

export const FORMATS: Record<FloatType, Format> = {
  F32: { bits: 32, widen: (lanes) => lanes },
  BF16: { bits: 16, widen: (lanes) => lanes },
  F16: {
    bits: 16,
    widen: (lanes) => mul(and(`(i32x4.shr_s ${lanes} ${int(3)})`, get('f16_fields')), get('f16_rebias')),
  },
};

/** The nearest F16s to floats that are not negative, in the low half of each lane. */
export function toF16(values: string): string {
  const odd = and(`(i32x4.shr_u ${values} ${int(13)})`, get('one'));
  const normal = `(i32x4.shr_u (i32x4.add (i32x4.add ${values} ${splat(0xfff - (112 << 23))}) ${odd}) ${int(13)})`;
  // Below 2^-14 they are subnormal, and adding 0.5 rounds to those.
  const subnormal = add(values, floats(0.5));
  const infinity = splat(0x7c00);
  return choose(less(values, floats('0x1p-14')), subnormal, `(i32x4.min_u ${normal} ${infinity})`);
}

export const fromF16 = (halves: string): string => FORMATS.F16.widen(`(i32x4.shl ${halves} ${int(16)})`);

/** The nearest integers. Past 2^22 they wrap round as ggml's do, which a nearly constant sub-block can bring about. */
export const toIntegers = (values: string): string =>
  `(i32x4.sub ${and(add(values, get('rounder')), get('fraction'))} ${and(get('rounder'), get('fraction'))})`;
