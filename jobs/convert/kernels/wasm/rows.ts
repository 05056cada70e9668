import { ROW_BYTES, SIDES, weightAt, WEIGHTS } from './layout.js';
import {
  advance,
  each,
  get,
  load,
  locals,
  range,
  set,
  shuffle,
  store,
  walk,
} from '../../../../adapters/system/wasm-text.js';

// ggml adds up a sub-block's terms one after another, and any other order would round differently. So a vector holds
// one weight from each of four sub-blocks, and each lane does just what ggml does. Two vectors go side by side, so that
// neither waits for its last addition.

/** `$transpose_SIZE(from, work)` lays eight sub-blocks of `size` weights out as rows. */
export function transpose(size: number): string {
  const interleaved = (half: number, a: string, b: string): string => {
    const lanes = [0, 4, 1, 5].map((lane) => lane + 2 * half);
    return shuffle(4, lanes, get(a), get(b));
  };
  const twoRows = (at: number, half: number): string => `
    ${set('first', interleaved(half, 'in0', 'in1'))}
    ${set('second', interleaved(half, 'in2', 'in3'))}
    ${store('row', at, shuffle(8, [0, 2], get('first'), get('second')))}
    ${store('row', at + ROW_BYTES, shuffle(8, [1, 3], get('first'), get('second')))}`;
  const square = (side: number): string => `
    ${each(range(4), (n) => set(`in${n}`, load('from', WEIGHTS + 4 * size * (4 * side + n))))}
    ${twoRows(weightAt(side), 0)}
    ${twoRows(weightAt(side) + 2 * ROW_BYTES, 1)}`;
  return `
    (func $transpose_${size} (param $from i32) (param $work i32)
      (local $row i32) ${locals('v128', ['in0', 'in1', 'in2', 'in3', 'first', 'second'])}
      ${walk('row', size / 4, 4 * ROW_BYTES, `${both(square)} ${advance('from', 16)}`)})`;
}

export const both = (code: (side: number) => string): string => each(SIDES, code);

/** Both sides' locals of each name, such as `$min0` and `$min1`. */
export const sided = (names: string[]): string => each(names, (name) => both((side) => `(local $${name}${side} v128)`));

/** A loop over the rows, with both sides in each turn. Unrolled, it runs slower. */
export const eachRow = (size: number, code: (side: number) => string): string =>
  walk('row', size, ROW_BYTES, both(code));
