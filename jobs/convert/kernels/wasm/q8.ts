import { FORMATS, toF16, WITH_CONSTANTS, type Format } from './floats.js';
import { advance, floats, get, load, locals, set, shuffle } from '../../../../adapters/system/wasm-text.js';

// For each float type there are two kernels here:
//
//   largest_TYPE(from, end)     only looks
//   Q8_0_TYPE(from, end, to)    also quantizes
//
// Both return the bits of the largest magnitude that they met. Without their signs, floats order as integers do, with
// infinity and NaN on top, so one integer maximum both finds a block's scale and checks its weights.

/** The kernels take four blocks at a time, whose scales fill one vector. They run past `end` to finish a group. */
const GROUP_WEIGHTS = 128;
const BLOCKS = [0, 1, 2, 3];

const shapeOf = ({ bits }: Format): string => (bits === 16 ? 'i16x8' : 'i32x4');
const larger = (format: Format, a: string, b: string): string => `(${shapeOf(format)}.max_u ${a} ${b})`;
const magnitudes = ({ bits }: Format, vector: number): string =>
  `(v128.and ${load('from', 16 * vector)} ${get(`unsigned_${bits}`)})`;

/** Sets each 32-bit lane of `$top` to the largest magnitude in one of `$top0` to `$top3`, in the lane's top bits. */
function foldTops(format: Format): string {
  const fold = (into: string, bytes: number, low: number[], high: number[], a: string, b: string): string =>
    set(into, larger(format, shuffle(bytes, low, get(a), get(b)), shuffle(bytes, high, get(a), get(b))));
  const halves = larger(format, get('top'), `(i32x4.shl ${get('top')} (i32.const 16))`);
  return `
    ${fold('top0', 4, [0, 4, 1, 5], [2, 6, 3, 7], 'top0', 'top1')}
    ${fold('top2', 4, [0, 4, 1, 5], [2, 6, 3, 7], 'top2', 'top3')}
    ${fold('top', 8, [0, 2], [1, 3], 'top0', 'top2')}
    ${format.bits === 16 ? set('top', `(v128.and ${halves} ${get('high_half')})`) : ''}`;
}

/**
 * ggml rounds a tie away from zero, and the processor to even. A tie's last bit is 0, so setting that bit moves a tie
 * just outward, and can take no other value as far as a tie.
 */
function scaledAndRounded(weights: string): string {
  return `(f32x4.add (v128.or (f32x4.mul ${weights} ${get('inverse')}) ${get('one')}) ${get('rounder')})`;
}

/** The nth eight weights of a group, quantized, as 16-bit integers. */
function eightQuantized(format: Format, nth: number): string {
  if (format.bits === 32) {
    const four = (vector: number): string =>
      `(i32x4.sub ${scaledAndRounded(load('from', 16 * vector))} ${get('rounder')})`;
    return `(i16x8.narrow_i32x4_s ${four(2 * nth)} ${four(2 * nth + 1)})`;
  }
  const even = scaledAndRounded(
    format.widen(`(i32x4.shl (local.tee $eight ${load('from', 16 * nth)}) (i32.const 16))`),
  );
  const odd = scaledAndRounded(format.widen(`(v128.and ${get('eight')} ${get('high_half')})`));
  return shuffle(2, [0, 9, 2, 11, 4, 13, 6, 15], even, `(i32x4.shl ${odd} (i32.const 16))`);
}

function quantizeGroup(format: Format): string {
  const sixteen = (block: number, nth: number): string => {
    const [first, second] = [0, 1].map((each) => eightQuantized(format, 4 * block + 2 * nth + each));
    return `(v128.store offset=${34 * block + 2 + 16 * nth} align=1 ${get('to')} (i8x16.narrow_i16x8_s ${first} ${second}))`;
  };
  const blocks = BLOCKS.map(
    (block) => `
      (i32.store16 offset=${34 * block} ${get('to')} (i32x4.extract_lane ${block} ${get('halves')}))
      ${set('inverse', shuffle(4, [block, block, block, block], get('inverses'), get('inverses')))}
      ${sixteen(block, 0)}
      ${sixteen(block, 1)}`,
  );
  return `
    ${set('scales', `(f32x4.div ${format.widen(get('top'))} ${floats('127')})`)}
    ${set('halves', toF16(get('scales')))}
    ;; A scale of 2^-128 or less has no finite inverse. It is stored as zero, and so are its weights.
    (local.set $inverses
      (v128.and (f32x4.div ${floats('1')} ${get('scales')}) (f32x4.gt ${get('scales')} ${floats('0x1p-128')})))
    ${blocks.join('')}
    ${advance('to', 34 * BLOCKS.length)}`;
}

/** A loop over groups that finds each block's largest magnitude, and then does `work`. */
function kernel(name: string, format: Format, work: string): string {
  const perBlock = format.bits / 4;
  const tops = BLOCKS.map((block) => {
    const vectors = Array.from({ length: perBlock }, (_, nth) => magnitudes(format, block * perBlock + nth));
    return set(
      `top${block}`,
      vectors.reduce((a, b) => larger(format, a, b)),
    );
  });
  const vectors = ['top', 'seen', 'scales', 'halves', 'inverses', 'inverse', 'eight', ...BLOCKS.map((n) => `top${n}`)];
  const spread = (lanes: number[]): string =>
    set('seen', `(i32x4.max_u ${get('seen')} ${shuffle(4, lanes, get('seen'), get('seen'))})`);
  return `
    (func (export "${name}") (param $from i32) (param $end i32) (param $to i32) (result i32)
      ${locals('v128', vectors)} ${WITH_CONSTANTS}
      (block $done
        (loop $next
          (br_if $done (i32.ge_u ${get('from')} ${get('end')}))
          ${tops.join(' ')}
          ${foldTops(format)}
          ${set('seen', `(i32x4.max_u ${get('seen')} ${get('top')})`)}
          ${work}
          ${advance('from', (GROUP_WEIGHTS * format.bits) / 8)}
          (br $next)))
      ${spread([2, 3, 0, 1])}
      ${spread([1, 0, 3, 2])}
      (i32.shr_u (i32x4.extract_lane 0 ${get('seen')}) (i32.const ${32 - format.bits})))`;
}

export const q8Kernels = (): string[] =>
  Object.entries(FORMATS).flatMap(([dtype, format]) => [
    kernel(`largest_${dtype}`, format, ''),
    kernel(`Q8_0_${dtype}`, format, quantizeGroup(format)),
  ]);
