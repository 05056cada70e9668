/** A pair of a group, by its models' places, and how much its battles tell. `low` is below `high`. */
export type EachLink = (visit: (low: number, high: number, information: number) => void) => void;

/** If no pair's information is off by more than this share, no variance is, and so no interval by more than half of it. */
const TOLERANCE = 0.1;
/** An update takes time as the square of the size, and a new factor as its cube. */
const MOST_UPDATES = 300;

/** The variances of one group's strengths, from the inverse of its information matrix. */
export class Covariance {
  /** By place: less the anchor's strength if the group has it, and otherwise less the group's mean. */
  readonly variances: Float64Array;
  /** Cholesky's factor. */
  private readonly rows: Float64Array[];
  /** The information that the variances are exact for. */
  private readonly counted: Float32Array[];
  private links = 0;
  /** The inverse is the factor's, less `scale` times each `column` times its transpose. */
  private readonly updates: { column: Float64Array; scale: number }[] = [];

  /** `anchor` is a place, or -1. */
  constructor(
    diagonal: number[],
    eachLink: EachLink,
    precision: number,
    private readonly anchor: number,
  ) {
    const size = diagonal.length;
    // Shifting a whole group changes no chance. This holds its mean still, and leaves every difference as it is.
    const hold = diagonal[0]! / size;
    const rows = diagonal.map((value, place) => new Float64Array(place + 1).fill(hold).fill(value + hold, place));
    this.counted = diagonal.map((_, place) => new Float32Array(place));
    eachLink((low, high, information) => {
      rows[high]![low]! -= information;
      this.counted[high]![low] = information;
      this.links++;
    });
    factor(rows);
    this.rows = rows;

    const origin = anchor < 0 ? undefined : solveFrom(rows, anchor);
    const ofMean = origin ? 0 : 1 / ((precision + hold * size) * size);
    const column = new Float64Array(size);
    this.variances = Float64Array.from(diagonal, (_, place) => {
      solveFrom(rows, place, column);
      for (let at = 0; origin && at < size; at++) column[at]! -= origin[at]!;
      return dot(column, column, 0, size) - ofMean;
    });
  }

  /** Follows the pairs that have changed, by Sherman and Morrison's formula. False if it should be made anew instead. */
  update(eachLink: EachLink): boolean {
    const changed: [low: number, high: number, information: number][] = [];
    let known = 0;
    eachLink((low, high, information) => {
      const before = this.counted[high]![low]!;
      if (before > 0) known++;
      if (Math.abs(information - before) > TOLERANCE * before) changed.push([low, high, information]);
    });
    // A pair goes when an import is undone.
    if (known < this.links || this.updates.length + changed.length > MOST_UPDATES) return false;

    for (const [low, high, information] of changed) {
      const before = this.counted[high]![low]!;
      const column = this.timesDifference(low, high);
      const scale = 1 / (1 / (information - before) + column[low]! - column[high]!);
      const origin = column[this.anchor] ?? 0;
      for (let at = 0; at < column.length; at++) this.variances[at]! -= scale * (column[at]! - origin) ** 2;
      this.updates.push({ column, scale });
      this.counted[high]![low] = information;
      if (before === 0) this.links++;
    }
    return true;
  }

  /** The inverse's column for `low`, less that for `high`. */
  private timesDifference(low: number, high: number): Float64Array {
    const { rows } = this;
    const other = solveFrom(rows, high);
    const result = solveFrom(rows, low).map((value, at) => value - other[at]!);
    for (let at = rows.length - 1; at >= 0; at--) subtract(result, rows[at]!, (result[at]! /= rows[at]![at]!), at);
    for (const { column, scale } of this.updates)
      subtract(result, column, scale * (column[low]! - column[high]!), result.length);
    return result;
  }
}

function subtract(from: Float64Array, values: Float64Array, times: number, end: number): void {
  for (let at = 0; at < end; at++) from[at]! -= times * values[at]!;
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
