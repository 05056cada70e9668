import { diagonalOf } from './bradley-terry.js';
import type { Pairs } from './pairs.js';

/** The exact way takes time as the cube of a group's size. */
const LARGEST_EXACT = 1500;

/** Of each strength: less the anchor's within the anchor's group, and elsewhere less its group's mean. */
export function variancesOf(
  pairs: Pairs,
  groups: number[][],
  information: Float64Array,
  precision: number,
  anchor: number,
): Float64Array {
  const diagonal = diagonalOf(pairs, information, precision);
  const variances = diagonal.map((value) => 1 / value);
  const matrices = new Array<Float64Array[] | undefined>(pairs.models);
  const places = new Uint32Array(pairs.models);
  for (const group of groups.filter(({ length }) => length <= LARGEST_EXACT)) {
    const rows = group.map((model, place) => new Float64Array(place + 1).fill(diagonal[model]!, place));
    for (const [place, model] of group.entries()) {
      matrices[model] = rows;
      places[model] = place;
    }
  }
  for (let pair = 0; pair < information.length; pair++) {
    const row = matrices[pairs.second[pair]!]?.[places[pairs.second[pair]!]!];
    if (row) row[places[pairs.first[pair]!]!] = -information[pair]!;
  }

  for (const group of groups) {
    const rows = matrices[group[0]!];
    const isAnchored = group.includes(anchor);
    if (!rows) {
      if (isAnchored)
        for (const model of group) variances[model] = model === anchor ? 0 : variances[model]! + 1 / diagonal[anchor]!;
      continue;
    }
    // Shifting a whole group changes no chance. This holds its mean still, and leaves every difference as it is.
    const hold = diagonal[group[0]!]! / group.length;
    for (const row of rows) for (let at = 0; at < row.length; at++) row[at]! += hold;
    factor(rows);
    const origin = isAnchored ? solveFrom(rows, places[anchor]!) : undefined;
    const ofMean = isAnchored ? 0 : 1 / ((precision + hold * group.length) * group.length);
    const column = new Float64Array(group.length);
    for (const [place, model] of group.entries()) {
      solveFrom(rows, place, column);
      for (let at = 0; origin && at < column.length; at++) column[at]! -= origin[at]!;
      variances[model] = Math.max(0, dot(column, column, 0, column.length) - ofMean);
    }
  }
  return variances;
}

/** Cholesky's, in place, of a lower triangle. */
function factor(rows: Float64Array[]): void {
  for (const [at, row] of rows.entries()) {
    for (let column = 0; column < at; column++) {
      row[column] = (row[column]! - dot(row, rows[column]!, 0, column)) / rows[column]![column]!;
    }
    row[at] = Math.sqrt(Math.max(Number.MIN_VALUE, row[at]! - dot(row, row, 0, at)));
  }
}

/** One column of the factor's inverse. */
function solveFrom(rows: Float64Array[], place: number, column = new Float64Array(rows.length)): Float64Array {
  column.fill(0, 0, place);
  for (let at = place; at < rows.length; at++) {
    column[at] = (Number(at === place) - dot(rows[at]!, column, place, at)) / rows[at]![at]!;
  }
  return column;
}

/** In two sums, so that one addition need not wait for the last. */
function dot(a: Float64Array, b: Float64Array, start: number, end: number): number {
  let even = 0;
  let odd = 0;
  let at = start;
  for (; at + 1 < end; at += 2) {
    even += a[at]! * b[at]!;
    odd += a[at + 1]! * b[at + 1]!;
  }
  return even + odd + (at < end ? a[at]! * b[at]! : 0);
}
