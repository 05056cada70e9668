import type { FloatType } from '../../../domain/checkpoint/safetensors.js';

// Slipway's own kernels, in WebAssembly's text format with 128-bit vectors. For each float type there are two:
//
//   largest_TYPE(from, end)     for any whole number of vectors
//   q8_0_TYPE(from, end, to)    for whole blocks of 32 weights
//
// Both return the bits of the largest magnitude that they met. Without their signs, floats order as integers do, with
// infinity and NaN on top, so one integer maximum both finds a block's scale and checks its weights.

export const MAX_PAGES = 2 ** 15;

const splat = (bits: number): string => `(v128.const i32x4 ${`0x${bits.toString(16)} `.repeat(4)})`;
const get = (name: string): string => `(local.get $${name})`;
const advance = (name: string, bytes: number): string =>
  `(local.set $${name} (i32.add ${get(name)} (i32.const ${bytes})))`;
const load = (vector: number): string => `(v128.load offset=${16 * vector} ${get('from')})`;

/** Constants live in locals, because V8 would build each anew wherever it is used. */
const CONSTANTS = {
  one: 1,
  /** 1.5 × 2^23. Adding it rounds a small float, and leaves the integer in the sum's low bits. */
  rounder: 0x4b400000,
  low_half: 0x0000ffff,
  high_half: 0xffff0000,
  unsigned_16: 0x7fff7fff,
  unsigned_32: 0x7fffffff,
  /** Where an F16's sign, exponent and fraction lie in an F32. */
  f16_fields: 0x8fffe000,
  /** 2^112, the ratio of the two types' exponent biases. */
  f16_rebias: 0x77800000,
};

interface Format {
  bits: 16 | 32;
  /** Four floats from the top `bits` of each 32-bit lane. The rest of a lane is zero. */
  widen(lanes: string): string;
}

const FORMATS: Record<FloatType, Format> = {
  F32: { bits: 32, widen: (lanes) => lanes },
  BF16: { bits: 16, widen: (lanes) => lanes },
  F16: {
    bits: 16,
    widen: (lanes) =>
      `(f32x4.mul (v128.and (i32x4.shr_s ${lanes} (i32.const 3)) ${get('f16_fields')}) ${get('f16_rebias')})`,
  },
};

const shapeOf = ({ bits }: Format): string => (bits === 16 ? 'i16x8' : 'i32x4');
const larger = (format: Format, a: string, b: string): string => `(${shapeOf(format)}.max_u ${a} ${b})`;
const magnitudes = ({ bits }: Format, vector: number): string =>
  `(v128.and ${load(vector)} ${get(`unsigned_${bits}`)})`;

/** Leaves the largest lane of `$top` in all of its lanes. */
function spreadLargest(format: Format): string {
  const swapped = (distance: number): string =>
    `(i8x16.shuffle ${Array.from({ length: 16 }, (_, byte) => byte ^ distance).join(' ')} ${get('top')} ${get('top')})`;
  const distances = format.bits === 16 ? [8, 4, 2] : [8, 4];
  return distances.map((distance) => `(local.set $top ${larger(format, get('top'), swapped(distance))})`).join('\n');
}

/**
 * ggml rounds a tie away from zero, and the processor to even. A tie's last bit is 0, so setting that bit moves a tie
 * just outward, and can take no other value as far as a tie.
 */
function scaledAndRounded(floats: string): string {
  return `(f32x4.add (v128.or (f32x4.mul ${floats} ${get('inverse')}) ${get('one')}) ${get('rounder')})`;
}

/** The nth eight weights of a block, quantized, as 16-bit integers. */
function eightQuantized(format: Format, nth: number): string {
  if (format.bits === 32) {
    const four = (vector: number): string => `(i32x4.sub ${scaledAndRounded(load(vector))} ${get('rounder')})`;
    return `(i16x8.narrow_i32x4_s ${four(2 * nth)} ${four(2 * nth + 1)})`;
  }
  const even = scaledAndRounded(format.widen(`(i32x4.shl ${load(nth)} (i32.const 16))`));
  const odd = scaledAndRounded(format.widen(`(v128.and ${load(nth)} ${get('high_half')})`));
  return `(v128.or (v128.and ${even} ${get('low_half')}) (i32x4.shl ${odd} (i32.const 16)))`;
}

/** `$scale`, which is not negative, as the nearest F16. Below 2^-14 that is a subnormal, which adding 0.5 rounds to. */
const SCALE_AS_F16 = `
  (select
    (i32.reinterpret_f32 (f32.add ${get('scale')} (f32.const 0.5)))
    (i32.shr_u
      (i32.add
        (i32.add (local.tee $bits (i32.reinterpret_f32 ${get('scale')})) (i32.const ${0xfff - (112 << 23)}))
        (i32.and (i32.shr_u ${get('bits')} (i32.const 13)) (i32.const 1)))
      (i32.const 13))
    (f32.lt ${get('scale')} (f32.const 0x1p-14)))`;

function kernel(name: string, format: Format, step: number, body: string): string {
  const constants = Object.entries(CONSTANTS);
  return `
    (func (export "${name}") (param $from i32) (param $end i32) (param $to i32) (result i32)
      (local $top v128) (local $seen v128) (local $inverse v128) (local $scale f32) (local $bits i32)
      ${constants.map(([constant]) => `(local $${constant} v128)`).join(' ')}
      ${constants.map(([constant]) => `(local.set $${constant} (global.get $${constant}))`).join(' ')}
      (block $done
        (loop $next
          (br_if $done (i32.ge_u ${get('from')} ${get('end')}))
          ${body}
          (local.set $seen ${larger(format, get('seen'), get('top'))})
          ${advance('from', step)}
          (br $next)))
      (local.set $top ${get('seen')})
      ${spreadLargest(format)}
      (i32.shr_u (i32x4.extract_lane 0 ${get('top')}) (i32.const ${32 - format.bits})))`;
}

function quantizeBlock(format: Format): string {
  const vectors = Array.from({ length: format.bits / 4 }, (_, vector) => magnitudes(format, vector));
  const top = format.bits === 16 ? `(i32x4.shl ${get('top')} (i32.const 16))` : get('top');
  const sixteen = (nth: number): string =>
    `(v128.store offset=${2 + 16 * nth} align=1 ${get('to')}
      (i8x16.narrow_i16x8_s ${eightQuantized(format, 2 * nth)} ${eightQuantized(format, 2 * nth + 1)}))`;
  return `
    (local.set $top ${vectors.reduce((a, b) => larger(format, a, b))})
    ${spreadLargest(format)}
    (local.set $scale (f32.div (f32x4.extract_lane 0 ${format.widen(top)}) (f32.const 127)))
    ;; A scale this small has no finite inverse. It is stored as zero, and so are its weights.
    (local.set $inverse
      (f32x4.splat
        (select (f32.div (f32.const 1) ${get('scale')}) (f32.const 0) (f32.gt ${get('scale')} (f32.const 0x1p-128)))))
    (i32.store16 ${get('to')} ${SCALE_AS_F16})
    ${sixteen(0)}
    ${sixteen(1)}
    ${advance('to', 34)}`;
}

export function vectorSource(): string {
  const globals = Object.entries(CONSTANTS).map(([name, bits]) => `(global $${name} (mut v128) ${splat(bits)})`);
  const kernels = Object.entries(FORMATS).flatMap(([type, format]) => [
    kernel(`largest_${type}`, format, 16, `(local.set $top ${magnitudes(format, 0)})`),
    kernel(`q8_0_${type}`, format, 4 * format.bits, quantizeBlock(format)),
  ]);
  return `(module (import "host" "memory" (memory 0 ${MAX_PAGES} shared)) ${[...globals, ...kernels].join('\n')})`;
}
