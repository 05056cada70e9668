import { ROW } from '../outcomes.js';

/** Rows as they are stored, and for each its time in milliseconds, or 0. */
export interface Dated {
  rows: Uint32Array;
  times: Float64Array;
}

/** The numbers below `count` that pass the test. */
export function rowsWhere(count: number, isWanted: (row: number) => boolean): Uint32Array {
  const wanted = new Uint32Array(count);
  let length = 0;
  for (let row = 0; row < count; row++) if (isWanted(row)) wanted[length++] = row;
  return wanted.subarray(0, length);
}

/** Finds some of a file's rows by key, kind and time. The caller says what makes a kind. */
export class RowIndex {
  /** For each place in `order`, itself, or if that was taken a later one. */
  private readonly free: Uint32Array;

  /** Sorts `order`, which has the numbers of the rows. */
  constructor(
    private readonly file: Dated,
    readonly order: Uint32Array,
    private readonly kindOf: (row: number) => number,
  ) {
    order.sort((one, other) => this.compareRows(one, other) || one - other);
    this.free = new Uint32Array(order.length + 1).map((_, place) => place);
  }

  compareRows(one: number, other: number): number {
    const { rows, times } = this.file;
    const high = rows[other * ROW + 3]!;
    const low = rows[other * ROW + 4]!;
    return rows[one * ROW + 3]! - high || this.compare(one, high, low, this.kindOf(other), times[other]!);
  }

  /** The place in `order` of the earliest such row that is not taken, with a time from `from` and before `to`. */
  find(high: number, low: number, kind: number, from: number, to: number): number | undefined {
    const { order, free } = this;
    let place = 0;
    let end = order.length;
    while (place < end) {
      const middle = (place + end) >>> 1;
      if (this.compare(order[middle]!, high, low, kind, from) < 0) place = middle + 1;
      else end = middle;
    }
    while (free[place] !== place) place = free[place] = free[free[place]!]!;
    return place < order.length && this.compare(order[place]!, high, low, kind, to) < 0 ? place : undefined;
  }

  take(place: number): number {
    this.free[place] = place + 1;
    return this.order[place]!;
  }

  private compare(row: number, high: number, low: number, kind: number, time: number): number {
    const { rows, times } = this.file;
    return rows[row * ROW + 3]! - high || rows[row * ROW + 4]! - low || this.kindOf(row) - kind || times[row]! - time;
  }
}
