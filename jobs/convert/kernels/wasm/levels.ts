import { toIntegers } from './floats.js';
import { INVERSES, LEVELS, ORIGINS, WEIGHTS } from './layout.js';
import {
  advance,
  and,
  choose,
  div,
  each,
  floats,
  get,
  int,
  load,
  loadToAllLanes,
  locals,
  mul,
  or,
  range,
  set,
  splat,
  store,
  sub,
  walk,
} from '../../../../adapters/system/wasm-text.js';

const inEachByte = (byte: number): string => splat((byte & 0xff) * 0x01010101);

export const LEVEL_LOCALS = `
  ${locals('i32', ['notes', 'weights', 'levels'])}
  ${locals('v128', ['scale', 'min', 'unscaled', 'origin', 'inverse'])}`;

/**
 * Rounds a block's weights to their final levels, counted from `lowest`. For each sub-block, `setScale` finds its notes
 * at `$notes`, and sets `$scale` and `$min` to what a reader of the block will take them to be.
 */
export function roundToLevels(size: number, lowest: number, highest: number, setScale: string): string {
  const four = (nth: number): string => {
    const weights = load('weights', WEIGHTS + 16 * nth);
    return toIntegers(div(mul(sub(weights, get('origin')), get('inverse')), get('scale')));
  };
  const eight = (nth: number): string => `(i16x8.narrow_i32x4_s ${four(2 * nth)} ${four(2 * nth + 1)})`;
  const sixteen = (nth: number): string => {
    const bytes = `(i8x16.narrow_i16x8_s ${eight(2 * nth)} ${eight(2 * nth + 1)})`;
    const clamped = `(i8x16.max_s (i8x16.min_s ${bytes} ${inEachByte(highest)}) ${inEachByte(lowest)})`;
    return store('levels', LEVELS + 16 * nth, `(i8x16.sub ${clamped} ${inEachByte(lowest)})`);
  };
  const subBlock = `
    ${setScale}
    ;; Where the scale has become zero, ggml leaves the levels that the search found.
    ${set('unscaled', `(f32x4.eq ${get('scale')} ${floats(0)})`)}
    ${set('origin', choose(get('unscaled'), loadToAllLanes('notes', ORIGINS), get('min')))}
    ${set('inverse', choose(get('unscaled'), loadToAllLanes('notes', INVERSES), floats(1)))}
    ${set('scale', choose(get('unscaled'), floats(1), get('scale')))}
    ${each(range(size / 16), sixteen)}
    ${advance('weights', 4 * size)}
    ${advance('levels', size)}`;
  return `${set('weights', get('work'))} ${set('levels', get('work'))} ${walk('notes', 256 / size, 4, subBlock)}`;
}

/**
 * Writes 32 bytes at `to` in the block, from runs of 32 levels. The runs share each byte equally, the first one lowest,
 * and give their bits from `firstBit` up.
 */
export function packLevels(to: number, runs: number[], firstBit: number): string {
  const width = 8 / runs.length;
  const field = (half: number, run: number, place: number): string => {
    const levels = `(i32x4.shr_u ${load('work', LEVELS + 32 * run + 16 * half)} ${int(firstBit)})`;
    return `(i32x4.shl ${and(levels, inEachByte(2 ** width - 1))} ${int(place * width)})`;
  };
  return each(range(2), (half) =>
    store('to', to + 16 * half, runs.map((run, place) => field(half, run, place)).reduce(or)),
  );
}
