/** A pair of a group, by its models' places, and how much its battles tell. `low` is below `high`. */
export type EachLink = (visit: (low: number, high: number, information: number) => void) => void;

/** If no pair's information is off by more than this share, no variance is, and so no interval by more than half of it. */
const TOLERANCE = 0.1;
/** An update takes time as the square of the size, and a new factor as its cube. */
const MOST_UPDATES = 300;

/** The variances of one group's strengths, from the inverse of its information matrix. */
export class Covariance {
  /** By place: less the anchor's strength if the group has it, and otherwise less the group's mean. */
  readonly variances: number[];
  /** Cholesky's factor. */
  private readonly rows: Float64Array[];
  /** What holding the mean still took from each entry of the inverse. */
  private readonly held: number;
  /** The information that the variances are exact for. */
  private readonly counted: Float32Array[];
  private links = 0;
  /** The inverse is the factor's, less `scale` times each `column` times its transpose. */
  private readonly updates: { column: Float64Array; scale: number }[] = [];

  /** `anchor` is a place, or -1. */
  constructor(
    diagonal: number[],
    eachLink: EachLink,
    private readonly precision: number,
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
    this.held = (1 / precision - 1 / (precision + hold * size)) / size;

    const origin = anchor < 0 ? undefined : solveFrom(rows, anchor);
    const ofMean = origin ? 0 : 1 / ((precision + hold * size) * size);
    const column = new Float64Array(size);
    this.variances = diagonal.map((_, place) => {
      solveFrom(rows, place, column);
      for (let at = 0; origin && at < size; at++) column[at]! -= origin[at]!;
      return dot(column, column, 0, size) - ofMean;
    });
  }

  /** Follows new models and changed pairs, by Sherman and Morrison's formula. False if it should be made anew instead. */
  update(size: number, eachLink: EachLink): boolean {
    while (this.variances.length < size) this.addModel();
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
      const column = this.columnOf(low);
      subtract(column, this.columnOf(high), 1, size);
      const scale = 1 / (1 / (information - before) + column[low]! - column[high]!);
      const origin = column[this.anchor] ?? 0;
      for (let at = 0; at < column.length; at++) this.variances[at]! -= scale * (column[at]! - origin) ** 2;
      this.updates.push({ column, scale });
      this.counted[high]![low] = information;
      if (before === 0) this.links++;
    }
    return true;
  }

  /** At the next place, and as yet known only by the prior. */
  private addModel(): void {
    const { variances, precision, anchor } = this;
    const size = variances.length;
    if (anchor >= 0) {
      variances.push(1 / precision + this.columnOf(anchor)[anchor]!);
    } else {
      // The mean of n strengths has the variance 1 / (n · precision), whatever their battles.
      for (let at = 0; at < size; at++) variances[at]! += (1 / size - 1 / (size + 1)) / precision;
      variances.push((1 - 1 / (size + 1)) / precision);
    }
    this.counted.push(new Float32Array(size));
  }

  /** Of the inverse. */
  private columnOf(place: number): Float64Array {
    const { rows, held } = this;
    const result = new Float64Array(this.variances.length);
    if (place < rows.length) {
      solveFrom(rows, place, result);
      for (let at = rows.length - 1; at >= 0; at--) subtract(result, rows[at]!, (result[at]! /= rows[at]![at]!), at);
      for (let at = 0; at < rows.length; at++) result[at]! += held;
    } else {
      result[place] = 1 / this.precision;
    }
    for (const { column, scale } of this.updates) subtract(result, column, scale * (column[place] ?? 0), column.length);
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
