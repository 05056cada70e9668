import { TENSOR_TYPES } from '../../../../domain/checkpoint/tensor-types.js';
import { fromF16, toF16, toIntegers, WITH_CONSTANTS } from './floats.js';
import { CODES, MINS, SCALES } from './layout.js';
import { LEVEL_LOCALS, packLevels, roundToLevels } from './levels.js';
import { keepFarther, NEGLIGIBLE } from './search-symmetric.js';
import {
  abs,
  advance,
  and,
  div,
  each,
  floats,
  get,
  greater,
  int,
  less,
  loadToAllLanes,
  locals,
  mul,
  neg,
  or,
  plus,
  range,
  set,
  splat,
  walk,
} from '../../../../adapters/system/wasm-text.js';

// `$TYPE(work, to)` writes one block. What belongs to the whole block or to one sub-block is the same in all lanes.

const firstLane = (vector: string): string => `(i32x4.extract_lane 0 ${vector})`;
const SCALE = loadToAllLanes('notes', SCALES);

/** Q4_K and Q5_K store the mins' opposites. Both those and the scales are six-bit multiples of an F16 unit. */
const SIX_BIT = [
  { name: 'scale', value: SCALE },
  { name: 'min', value: neg(loadToAllLanes('notes', MINS)) },
];

/** Twelve bytes: four scales and four mins whole, with the other eight's top bits above them, and then their low bits. */
function packSixBitCodes(): string {
  const four = (nth: number): string => `(i32.load offset=${CODES + 4 * nth} ${get('work')})`;
  const moved = (nth: number, mask: number, by: number): string =>
    `(i32.shl (i32.and ${four(nth)} ${int(mask)}) ${int(by)})`;
  const words = [
    [four(0), moved(1, 0x30303030, 2)],
    [four(2), moved(3, 0x30303030, 2)],
    [moved(1, 0x0f0f0f0f, 0), moved(3, 0x0f0f0f0f, 4)],
  ];
  return each(words, (parts, nth) => `(i32.store offset=${4 + 4 * nth} ${get('to')} (i32.or ${parts.join(' ')}))`);
}

function blockWithMins(type: 'Q4_K' | 'Q5_K', highest: number, search: { offset: number; lastStep: number }): string {
  const tops = each(SIX_BIT, ({ name, value }) => set(`top_${name}`, `(f32x4.pmax ${get(`top_${name}`)} ${value})`));
  const units = each(SIX_BIT, ({ name }, nth) => {
    const top = get(`top_${name}`);
    return `
      ${set('half', toF16(div(top, floats(63))))}
      (i32.store16 offset=${2 * nth} ${get('to')} ${firstLane(get('half'))})
      ${set(`unit_${name}`, fromF16(get('half')))}
      ${set(`per_${name}`, and(div(floats(63), top), greater(top, floats(0))))}`;
  });
  const codes = each(
    SIX_BIT,
    ({ name, value }, nth) => `
    ${set('code', `(i32x4.min_u ${and(toIntegers(mul(get(`per_${name}`), value)), splat(0xff))} ${splat(63)})`)}
    (i32.store8 offset=${CODES + 8 * nth} ${get('codes')} ${firstLane(get('code'))})
    ${set(name, mul(get(`unit_${name}`), `(f32x4.convert_i32x4_s ${get('code')})`))}`,
  );
  const lowBitsAt = TENSOR_TYPES[type].bytes - 128;
  return `
    (func $${type} (param $work i32) (param $to i32)
      (local $codes i32) ${LEVEL_LOCALS}
      ${locals('v128', ['half', 'code', ...SIX_BIT.flatMap(({ name }) => [`top_${name}`, `unit_${name}`, `per_${name}`])])}
      ${WITH_CONSTANTS}
      (call $transpose_32 ${get('work')} ${get('work')})
      (call $search_with_min ${get('work')} ${floats(highest)} ${floats(search.offset)} (f32.const ${search.lastStep}))
      ${walk('notes', 8, 4, tops)}
      ${units}
      ${set('codes', get('work'))}
      ${roundToLevels(32, 0, highest, `${codes} ${set('min', neg(get('min')))} ${advance('codes', 1)}`)}
      ${packSixBitCodes()}
      ${type === 'Q5_K' ? packLevels(16, range(8), 4) : ''}
      ${each(range(4), (n) => packLevels(lowBitsAt + 32 * n, [2 * n, 2 * n + 1], 0))})`;
}

/** Q6_K's scales are signed bytes, and the one farthest from zero is -128 units. */
function symmetricBlock(): string {
  const search = (half: number): string => `
    (call $transpose_16 ${plus('work', 512 * half)} ${get('work')})
    (call $search_symmetric ${get('work')} ${plus('work', 32 * half)} ${floats(-32)} ${floats(31)})`;
  const sign = and(`(i32x4.shr_u ${get('unit')} ${int(16)})`, splat(0x8000));
  const code = `
    ${set('code', `(i32x4.min_s ${toIntegers(mul(get('per_scale'), SCALE))} ${splat(127)})`)}
    (i32.store8 offset=192 ${get('codes')} ${firstLane(get('code'))})
    ${set('scale', mul(get('unit'), `(f32x4.convert_i32x4_s ${get('code')})`))}
    ${advance('codes', 1)}`;
  const pack = (half: number): string => {
    const runs = (...places: number[]): number[] => places.map((place) => 4 * half + place);
    return `
      ${packLevels(64 * half, runs(0, 2), 0)}
      ${packLevels(64 * half + 32, runs(1, 3), 0)}
      ${packLevels(128 + 32 * half, runs(0, 1, 2, 3), 4)}`;
  };
  return `
    (func $Q6_K (param $work i32) (param $to i32)
      (local $codes i32) ${LEVEL_LOCALS} ${locals('v128', ['half', 'code', 'top', 'unit', 'per_scale'])}
      ${WITH_CONSTANTS}
      ${each(range(2), search)}
      ${walk('notes', 16, 4, keepFarther('top', SCALE))}
      (if (v128.any_true ${less(abs(get('top')), NEGLIGIBLE)})
        (then (memory.fill ${get('to')} ${int(0)} ${int(TENSOR_TYPES.Q6_K.bytes)}) (return)))
      ${set('per_scale', div(floats(-128), get('top')))}
      ${set('unit', div(floats(1), get('per_scale')))}
      ${set('half', or(toF16(abs(get('unit'))), sign))}
      (i32.store16 offset=208 ${get('to')} ${firstLane(get('half'))})
      ${set('unit', fromF16(get('half')))}
      ${set('codes', get('to'))}
      ${roundToLevels(16, -32, 31, code)}
      ${each(range(2), pack)})`;
}

export const kBlocks = (): string[] => [
  blockWithMins('Q4_K', 15, { offset: -1, lastStep: 20 }),
  blockWithMins('Q5_K', 31, { offset: -0.5, lastStep: 15 }),
  symmetricBlock(),
];
