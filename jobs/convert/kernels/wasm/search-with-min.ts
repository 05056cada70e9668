import { importanceAt, INVERSES, MINS, ORIGINS, SCALES, spareAt, weightAt } from './layout.js';
import { both, eachRow, sided } from './rows.js';
import {
  abs,
  add,
  addTo,
  and,
  choose,
  div,
  each,
  floats,
  get,
  greater,
  less,
  load,
  locals,
  mul,
  set,
  store,
  sub,
} from '../../../../adapters/system/wasm-text.js';

// The search of Q4_K and Q5_K, which is ggml's make_qkx2_quants. Each step spreads a sub-block over a slightly different
// number of levels, fits a scale and a min to those levels by weighted least squares, and keeps the fit with the least
// error. A step starts from the best min so far, so steps cannot run side by side. In the names of
// sums, x is a weight, w its importance and l its level.

const SIZE = 32;
const ZERO = floats(0);
const X = get('x');
const W = get('w');
const LEVEL = get('level');

const loadRow = (side: number): string => `
  ${set('x', load('row', weightAt(side)))}
  ${set('w', load('row', importanceAt(side)))}
  ${set('level', load('row', spareAt(side)))}`;

/** Finds each sub-block's range, each weight's importance, and the sums that no step changes. */
function survey(): string {
  const extremes = (side: number): string => `
    ${set('x', load('row', weightAt(side)))}
    ${set(`min${side}`, `(f32x4.pmin ${get(`min${side}`)} ${X})`)}
    ${set(`max${side}`, `(f32x4.pmax ${get(`max${side}`)} ${X})`)}
    ${addTo(`squares${side}`, mul(X, X))}`;
  const sums = (side: number): string => `
    ${set('x', load('row', weightAt(side)))}
    ${set('w', add(get(`rms${side}`), abs(X)))}
    ${store('row', importanceAt(side), W)}
    ${addTo(`sum_w${side}`, W)}
    ${addTo(`sum_wx${side}`, mul(W, X))}`;
  return `
    ${both((side) => set(`max${side}`, floats('-inf')))}
    ${eachRow(SIZE, extremes)}
    ${both((side) => set(`rms${side}`, `(f32x4.sqrt ${div(get(`squares${side}`), floats(SIZE))})`))}
    ${eachRow(SIZE, sums)}`;
}

const inverseOf = (side: number): string => div(get('span'), sub(get(`max${side}`), get(`min${side}`)));

/** Fills the spare vectors with levels, of which `$span` lie between the min and the max. */
function tryLevels(): string {
  // With no range, ggml gives the lowest level. Here that would depend on the sign of the processor's NaN.
  const begin = (side: number): string =>
    set(`inverse${side}`, and(inverseOf(side), less(abs(inverseOf(side)), floats('inf'))));
  const row = (side: number): string => {
    const scaled = mul(get(`inverse${side}`), sub(load('row', weightAt(side)), get(`min${side}`)));
    // Floats that are not negative order as integers do, and more of the processor's units can compare integers.
    const clamped = `(i32x4.min_s (i32x4.max_s ${scaled} ${ZERO}) ${get('highest')})`;
    return store('row', spareAt(side), `(f32x4.nearest ${clamped})`);
  };
  return `${both(begin)} ${eachRow(SIZE, row)}`;
}

/** In one loop with the rounding, this would make a chain too long for the processor to overlap with the next. */
function sumLevels(): string {
  const begin = (side: number): string => each(['sum_wl', 'sum_wll', 'sum_wlx'], (sum) => set(sum + side, ZERO));
  const row = (side: number): string => `
    ${loadRow(side)}
    ${addTo(`sum_wl${side}`, mul(W, LEVEL))}
    ${addTo(`sum_wll${side}`, mul(mul(W, LEVEL), LEVEL))}
    ${addTo(`sum_wlx${side}`, mul(mul(W, LEVEL), X))}`;
  return `${both(begin)} ${eachRow(SIZE, row)}`;
}

/** Solves for the scale and the min, which may not be above zero. */
function fit(side: number): string {
  const of = (name: string): string => get(name + side);
  const cross = (a: string, b: string, c: string, d: string): string => sub(mul(of(a), of(b)), mul(of(c), of(d)));
  const scale = div(cross('sum_w', 'sum_wlx', 'sum_wx', 'sum_wl'), of('determinant'));
  const min = div(cross('sum_wll', 'sum_wx', 'sum_wl', 'sum_wlx'), of('determinant'));
  return `
    ${set(`determinant${side}`, cross('sum_w', 'sum_wll', 'sum_wl', 'sum_wl'))}
    ${set(`new_min${side}`, min)}
    ${set('mask', greater(of('new_min'), ZERO))}
    ${set(`new_min${side}`, choose(get('mask'), ZERO, of('new_min')))}
    ${set(`new_scale${side}`, choose(get('mask'), div(of('sum_wlx'), of('sum_wll')), scale))}`;
}

function measureErrors(): string {
  const row = (side: number): string => `
    ${loadRow(side)}
    ${set('miss', sub(add(mul(get(`new_scale${side}`), LEVEL), get(`new_min${side}`)), X))}
    ${addTo(`error${side}`, mul(W, mul(get('miss'), get('miss'))))}`;
  return `${both((side) => set(`error${side}`, ZERO))} ${eachRow(SIZE, row)}`;
}

/** The winner's levels are not kept, since its inverse and origin give them again. */
function keep(side: number, mask: string): string {
  const of = (name: string): string => get(name + side);
  const note = (at: number, value: string): string =>
    store('work', at + 16 * side, choose(get('mask'), value, load('work', at + 16 * side)));
  return `
    ${set('mask', mask)}
    ${note(SCALES, of('new_scale'))}
    ${note(INVERSES, of('inverse'))}
    ${note(ORIGINS, of('min'))}
    ${set(`min${side}`, choose(get('mask'), of('new_min'), of('min')))}
    ${set(`least${side}`, choose(get('mask'), of('error'), of('least')))}`;
}

const isBetter = (side: number): string =>
  and(greater(get(`determinant${side}`), ZERO), less(get(`error${side}`), get(`least${side}`)));

/** `$search_with_min(work, highest level, first step's offset from that, last step)`. Steps are 0.1 apart. */
export const searchWithMin = (): string => `
  (func $search_with_min (param $work i32) (param $highest v128) (param $offset v128) (param $last f32)
    (local $row i32) (local $step f32)
    ${locals('v128', ['x', 'w', 'level', 'miss', 'span', 'mask'])}
    ${sided(['min', 'max', 'inverse', 'determinant', 'new_scale', 'new_min', 'error', 'least'])}
    ${sided(['squares', 'rms', 'sum_w', 'sum_wx', 'sum_wl', 'sum_wll', 'sum_wlx'])}
    ${survey()}
    ;; The one to beat is the plain range, with no fit.
    ${set('span', get('highest'))}
    ${tryLevels()}
    ${both((side) => set(`new_scale${side}`, div(floats(1), inverseOf(side))))}
    ${both((side) => set(`new_min${side}`, get(`min${side}`)))}
    ${measureErrors()}
    ${both((side) => keep(side, `(v128.not ${ZERO})`))}
    (loop $steps
      ${set('span', add(add(get('offset'), mul(floats(0.1), `(f32x4.splat ${get('step')})`)), get('highest')))}
      ${tryLevels()}
      ${sumLevels()}
      ${both(fit)}
      ${measureErrors()}
      ${both((side) => keep(side, isBetter(side)))}
      (br_if $steps (f32.le (local.tee $step (f32.add ${get('step')} (f32.const 1))) ${get('last')})))
    ${both((side) => store('work', MINS + 16 * side, get(`min${side}`)))})`;
