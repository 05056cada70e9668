// The merge's kernels, in WebAssembly's text format with 128-bit vectors. They use no fused multiply-add, and each sum
// has one order, so every machine gives the same bytes.
//
//   widen_TYPE(from, end, to)     16-bit floats to F32, eight at a time
//   narrow_TYPE(from, end, to)    the reverse, to the nearest even. Returns whether a finite value was too large
//   add_product(to, rowBytes, left, right, rank)
//   sum_squares(from, end)        of F32s, in double precision
//   scale(from, end, factor)      of F32s, in place
//
// `add_product` adds left · right to TILE_ROWS rows. It keeps a tile of sums in registers, and both factors are laid out
// in the order in which it reads them: `left` as [rank][TILE_ROWS], and `right` as [tile][rank][TILE_COLUMNS]. The last
// tile is padded with zeros, so it adds nothing where it runs past its row.

import { get, int, locals, range, set, splat } from '../../../adapters/system/wasm-text.js';

export const TILE_ROWS = 4;
export const TILE_COLUMNS = 8;

const advance = (name: string, by: string): string => set(name, `(i32.add ${get(name)} ${by})`);
const params = (...names: string[]): string => names.map((name) => `(param $${name} i32)`).join(' ');
const until = (name: string, end: string, body: string): string =>
  `(loop $${name}_loop ${body} (br_if $${name}_loop (i32.lt_u ${get(name)} ${get(end)})))`;

const INFINITY = 0x7f800000;
const BITS = get('bits');
const MAGNITUDE = get('magnitude');
const nearestEven = (value: string, dropped: number): string => `
  (i32x4.shr_u
    (i32x4.add
      (i32x4.add ${value} ${splat(2 ** (dropped - 1) - 1)})
      (v128.and (i32x4.shr_u ${value} ${int(dropped)}) ${splat(1)}))
    ${int(dropped)})`;

interface Format {
  /** From `$bits`, which has a value in the top half of each lane. */
  widened: string;
  /** From `$magnitude`, which is at most `limit`, to the low half of each lane. */
  narrowed: string;
  /** F32 bits: the least magnitude that rounds to infinity, and one that stands for all greater ones. */
  tooLarge: number;
  limit: number;
}

const FORMATS: Record<'BF16' | 'F16', Format> = {
  BF16: { widened: BITS, narrowed: nearestEven(MAGNITUDE, 16), tooLarge: 0x7f7f8000, limit: INFINITY },
  F16: {
    // Multiplying by 2^112 moves the exponent's bias. Infinity and NaN must stay what they are.
    widened: `
      (v128.or
        (f32x4.mul (v128.and (i32x4.shr_s ${BITS} ${int(3)}) ${splat(0x8fffe000)}) ${splat(0x77800000)})
        (v128.and (i32x4.eq (v128.and ${BITS} ${splat(0x7c000000)}) ${splat(0x7c000000)}) ${splat(INFINITY)}))`,
    // Below 2^-14 an F16 is subnormal, and adding 0.5 rounds to those.
    narrowed: `
      (v128.bitselect
        (i32x4.sub (f32x4.add ${MAGNITUDE} ${splat(0x3f000000)}) ${splat(0x3f000000)})
        ${nearestEven(`(i32x4.sub ${MAGNITUDE} ${splat(112 << 23)})`, 13)}
        (i32x4.lt_s ${MAGNITUDE} ${splat(0x38800000)}))`,
    tooLarge: 0x477ff000,
    limit: 0x47800000,
  },
};

function widen(type: string, { widened }: Format): string {
  const four = (half: number): string => `
    ${set('bits', `(i32x4.shl (v128.load16x4_u offset=${8 * half} ${get('from')}) ${int(16)})`)}
    (v128.store offset=${16 * half} ${get('to')} ${widened})`;
  return `
    (func (export "widen_${type}") ${params('from', 'end', 'to')} ${locals('v128', ['bits'])}
      ${until('from', 'end', `${four(0)} ${four(1)} ${advance('from', int(16))} ${advance('to', int(32))}`)})`;
}

function narrow(type: string, { narrowed, tooLarge, limit }: Format): string {
  const overflows = `(v128.and (i32x4.ge_s ${MAGNITUDE} ${splat(tooLarge)}) (i32x4.lt_s ${MAGNITUDE} ${splat(INFINITY)}))`;
  const four = (half: number): string => `
    ${set('bits', `(v128.load offset=${16 * half} ${get('from')})`)}
    ${set('magnitude', `(v128.and ${BITS} ${splat(0x7fffffff)})`)}
    ${set('over', `(v128.or ${get('over')} ${overflows})`)}
    ${set('magnitude', `(i32x4.min_s ${MAGNITUDE} ${splat(limit)})`)}
    ${set(`half${half}`, `(v128.or ${narrowed} (i32x4.shl (i32x4.shr_u ${BITS} ${int(31)}) ${int(15)}))`)}`;
  const store = `(v128.store ${get('to')} (i16x8.narrow_i32x4_u ${get('half0')} ${get('half1')}))`;
  return `
    (func (export "narrow_${type}") ${params('from', 'end', 'to')} (result i32)
      ${locals('v128', ['bits', 'magnitude', 'over', 'half0', 'half1'])}
      ${until('from', 'end', `${four(0)} ${four(1)} ${store} ${advance('from', int(32))} ${advance('to', int(16))}`)}
      (v128.any_true ${get('over')}))`;
}

function addProduct(): string {
  const halves = range(TILE_COLUMNS / 4);
  const rows = range(TILE_ROWS);
  const sum = (row: number, half: number): string => `sum${row}_${half}`;
  const sums = rows.flatMap((row) => halves.map((half) => sum(row, half)));
  // Unrolled, this is slower: V8 puts all the loads first, and runs out of registers.
  const step = [
    ...halves.map((half) => set(`right${half}`, `(v128.load offset=${16 * half} ${get('right')})`)),
    ...rows.flatMap((row) => [
      set('factor', `(v128.load32_splat offset=${4 * row} ${get('at')})`),
      ...halves.map((half) =>
        set(sum(row, half), `(f32x4.add ${get(sum(row, half))} (f32x4.mul ${get('factor')} ${get(`right${half}`)}))`),
      ),
    ]),
    advance('at', int(4 * TILE_ROWS)),
    advance('right', int(4 * TILE_COLUMNS)),
  ];
  const addRow = (row: number): string[] => [
    ...halves.map((half) => {
      const place = `offset=${16 * half} ${get('row')}`;
      return `(v128.store ${place} (f32x4.add (v128.load ${place}) ${get(sum(row, half))}))`;
    }),
    advance('row', get('rowBytes')),
  ];
  const tile = [
    ...sums.map((name) => set(name, splat(0))),
    set('at', get('left')),
    until('at', 'leftEnd', step.join(' ')),
    set('row', get('to')),
    ...rows.flatMap(addRow),
    advance('to', int(4 * TILE_COLUMNS)),
  ];
  return `
    (func (export "add_product") ${params('to', 'rowBytes', 'left', 'right', 'rank')}
      ${locals('i32', ['end', 'at', 'leftEnd', 'row'])}
      ${locals('v128', ['factor', ...halves.map((half) => `right${half}`), ...sums])}
      ${set('end', `(i32.add ${get('to')} ${get('rowBytes')})`)}
      ${set('leftEnd', `(i32.add ${get('left')} (i32.mul ${get('rank')} ${int(4 * TILE_ROWS)}))`)}
      ${until('to', 'end', tile.join(' '))})`;
}

/** Runs `many` on each whole `bytes` from `$from` to `$end`, and `one` on each float that is left. */
function overFloats(bytes: number, many: string, one: string): string {
  const loop = (step: number, body: string): string => `
    (block $done${step} (loop $next${step}
      (br_if $done${step} (i32.gt_u (i32.add ${get('from')} ${int(step)}) ${get('end')}))
      ${body} ${advance('from', int(step))} (br $next${step})))`;
  return loop(bytes, many) + loop(4, one);
}

function sumSquares(): string {
  const sums = range(4).map((pair) => `sum${pair}`);
  const add = (sum: string, floats: string): string => `
    ${set('pair', `(f64x2.promote_low_f32x4 ${floats})`)}
    ${set(sum, `(f64x2.add ${get(sum)} (f64x2.mul ${get('pair')} ${get('pair')}))`)}`;
  const eight = sums.map((sum, pair) => add(sum, `(v128.load64_zero offset=${8 * pair} ${get('from')})`));
  const total = sums.map(get).reduce((a, b) => `(f64x2.add ${a} ${b})`);
  return `
    (func (export "sum_squares") ${params('from', 'end')} (result f64) ${locals('v128', ['pair', ...sums])}
      ${overFloats(32, eight.join(' '), add('sum0', `(v128.load32_zero ${get('from')})`))}
      ${set('pair', total)}
      (f64.add (f64x2.extract_lane 0 ${get('pair')}) (f64x2.extract_lane 1 ${get('pair')})))`;
}

function scale(): string {
  const four = `(v128.store ${get('from')} (f32x4.mul (v128.load ${get('from')}) (f32x4.splat ${get('factor')})))`;
  const one = `(f32.store ${get('from')} (f32.mul (f32.load ${get('from')}) ${get('factor')}))`;
  return `(func (export "scale") ${params('from', 'end')} (param $factor f32) ${overFloats(16, four, one)})`;
}

export function kernelSource(): string {
  const conversions = Object.entries(FORMATS).flatMap(([type, format]) => [widen(type, format), narrow(type, format)]);
  return `(module (memory (export "memory") 0) ${conversions.join('\n')} ${addProduct()} ${sumSquares()} ${scale()})`;
}
