import type { Comparison, Earlier, RowRange } from './comparison.js';

/** A file that was matched row by row, in no order, is not worth remembering so. */
const MOST_RUNS = 1000;

/** Where each row of the file is kept, once its new ones are. */
export function layoutOf({ file, keepers, places }: Comparison): RowRange[] | undefined {
  const runs: RowRange[] = [];
  for (let row = 0, added = 0; row < places.length; row++) {
    if (file.repeats[row]) continue;
    const id = keepers[row]?.id ?? null;
    const place = id ? places[row]! : added++;
    const last = runs.at(-1);
    if (last?.[0] === id && last[1] + last[2] === place) last[2]++;
    else if (runs.push([id, place, 1]) > MOST_RUNS) return undefined;
  }
  return runs;
}

/** The whole file that an import came from, with the rows that it passed over. */
export class EarlierFile {
  /** The pair and the winner of each row. */
  readonly results: Float64Array;
  private readonly runs: RowRange[];
  private readonly runOf: Uint16Array;
  private readonly starts: number[] = [];

  constructor(
    private readonly comparison: Comparison,
    private readonly earlier: Earlier,
  ) {
    this.runs = earlier.origin?.layout ?? [[null, 0, earlier.times.length]];
    let count = 0;
    for (const [, , length] of this.runs) {
      this.starts.push(count);
      count += length;
    }
    this.runOf = new Uint16Array(count);
    for (const [run, start] of this.starts.entries()) this.runOf.fill(run, start, this.starts[run + 1]);
    this.results = new Float64Array(count).map((_, at) => comparison.resultOf(this.rowAt(at), this.keeperOf(at)));
  }

  keeperOf(at: number): Earlier {
    const [id] = this.runs[this.runOf[at]!]!;
    return id ? this.comparison.everyImport.get(id)! : this.earlier;
  }

  /** Its number among its keeper's rows. */
  rowAt(at: number): number {
    const run = this.runOf[at]!;
    return this.runs[run]![1] + at - this.starts[run]!;
  }
}
