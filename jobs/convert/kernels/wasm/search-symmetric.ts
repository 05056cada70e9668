import { importanceAt, INVERSES, ORIGINS, SCALES, spareAt, weightAt } from './layout.js';
import { both, eachRow, sided } from './rows.js';
import {
  abs,
  add,
  addTo,
  and,
  choose,
  div,
  floats,
  get,
  greater,
  less,
  load,
  locals,
  mul,
  neg,
  set,
  store,
} from '../../../../adapters/system/wasm-text.js';

// The search of Q6_K, which is ggml's make_qx_quants. Each step puts a sub-block's largest weight near level -32, and
// fits a scale to the levels by least squares, with each weight's square as its importance.

const SIZE = 16;
const ZERO = floats(0);
const X = get('x');
const LEVEL = get('level');
/** ggml takes a sub-block, or a block's scales, for zeros below this. */
export const NEGLIGIBLE = floats(1e-15);

/** Sets a local to whichever of it and `value` is farther from zero, with the earlier winning a tie. */
export const keepFarther = (name: string, value: string): string =>
  set(name, choose(greater(abs(value), abs(get(name))), value, get(name)));

const survey = (side: number): string => `
  ${set('x', load('row', weightAt(side)))}
  ${keepFarther(`peak${side}`, X)}
  ${store('row', importanceAt(side), mul(X, X))}
  ${store('row', spareAt(side), mul(mul(X, X), X))}`;

function addRow(side: number): string {
  const scaled = mul(get(`inverse${side}`), load('row', weightAt(side)));
  const clamped = `(f32x4.pmin (f32x4.pmax ${scaled} ${get('lowest')}) ${get('highest')})`;
  return `
    ${set('level', `(f32x4.nearest ${clamped})`)}
    ${addTo(`sum_wxl${side}`, mul(load('row', spareAt(side)), LEVEL))}
    ${addTo(`sum_wll${side}`, mul(mul(load('row', importanceAt(side)), LEVEL), LEVEL))}`;
}

function keepIfBetter(side: number): string {
  const of = (name: string): string => get(name + side);
  const keep = (name: string, value: string): string => set(name + side, choose(get('mask'), value, of(name)));
  return `
    ${set('mask', greater(mul(of('sum_wxl'), of('sum_wxl')), mul(of('best'), of('sum_wll'))))}
    ${keep('scale', div(of('sum_wxl'), of('sum_wll')))}
    ${keep('best', mul(of('scale'), of('sum_wxl')))}
    ${keep('best_inverse', of('inverse'))}`;
}

/** Tries the steps from `first` to `last`, which are 0.1 apart. */
function steps(first: number, last: number): string {
  const span = add(neg(get('lowest')), mul(floats(0.1), `(f32x4.splat ${get('step')})`));
  const begin = (side: number): string => `
    ${set(`inverse${side}`, div(neg(span), get(`peak${side}`)))}
    ${set(`sum_wxl${side}`, ZERO)}
    ${set(`sum_wll${side}`, ZERO)}`;
  return `
    ${set('step', `(f32.const ${first})`)}
    (loop $steps
      ${both(begin)}
      ${eachRow(SIZE, addRow)}
      ${both(keepIfBetter)}
      (br_if $steps (f32.le (local.tee $step (f32.add ${get('step')} (f32.const 1))) (f32.const ${last}))))`;
}

/** A sub-block of zeros has no scale, and ggml gives it the lowest level throughout. */
const report = (side: number): string => `
  ${set('mask', less(abs(get(`peak${side}`)), NEGLIGIBLE))}
  ${store('notes', SCALES + 16 * side, choose(get('mask'), ZERO, get(`scale${side}`)))}
  ${store('notes', INVERSES + 16 * side, choose(get('mask'), floats(1), get(`best_inverse${side}`)))}
  ${store('notes', ORIGINS + 16 * side, and(get('mask'), neg(get('lowest'))))}`;

/** `$search_symmetric(work, notes, lowest level, highest level)`. Its results' offsets are from `notes`. */
export const searchSymmetric = (): string => `
  (func $search_symmetric (param $work i32) (param $notes i32) (param $lowest v128) (param $highest v128)
    (local $row i32) (local $step f32)
    ${locals('v128', ['x', 'level', 'mask'])}
    ${sided(['peak', 'inverse', 'sum_wxl', 'sum_wll', 'scale', 'best', 'best_inverse'])}
    ${eachRow(SIZE, survey)}
    ${both((side) => set(`best${side}`, floats(-1)))}
    ${steps(0, 0)}
    ${steps(-9, -1)}
    ${steps(1, 9)}
    ${both(report)})`;
