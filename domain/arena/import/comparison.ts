import { pairOf, type BattleFile, type Form } from './battle-file.js';
import { ROW, type BattleJudge } from '../outcomes.js';
import type { Dated } from './row-index.js';

/** Rows of a file that are kept side by side: by which import, or null for its own, from where, and how many. */
export type RowRange = [id: string | null, start: number, length: number];

/** What is kept of the file that an import came from. */
export interface Origin extends Form {
  name: string;
  digest: string;
  batch?: string;
  /** The imports that had some of its rows already. */
  overlaps: string[];
  layout?: RowRange[];
}

/** An import. Its models have the numbers that the log gives them. */
export interface Earlier extends Dated {
  id: string;
  judge: BattleJudge;
  time: string;
  isUndone?: boolean;
  /** Null if 0.1.0 stored it. Then it has no times, and `ReleaseKeys`. */
  origin: Origin | null;
}

/** Why a row of the file may or may not be a battle of an earlier import. */
export interface Ambiguity {
  earlier: Earlier;
  row: number;
  cause: string;
  /** The two differ, so that one cannot simply be passed over. */
  isConflict?: boolean;
}

/** A file and the earlier imports, and which rows of each have been found in the other. */
export class Comparison {
  readonly ambiguities: Ambiguity[] = [];
  /** 1 for a row of the file that is not to be counted. */
  readonly known: Uint8Array;
  readonly found = new Map<Earlier, { rows: Uint8Array; count: number }>();
  /** For each row of the file, the import that has it, and its number there. */
  readonly keepers: (Earlier | undefined)[];
  readonly places: Uint32Array;
  private readonly inFile: number[];

  constructor(
    readonly file: BattleFile,
    readonly everyImport: Map<string, Earlier>,
    logNames: string[],
  ) {
    this.known = file.repeats.slice();
    this.keepers = new Array<Earlier | undefined>(this.known.length);
    this.places = new Uint32Array(this.known.length);
    const numbers = new Map(file.names.map((name, number) => [name, number]));
    this.inFile = logNames.map((name, model) => numbers.get(name) ?? file.names.length + model);
  }

  match(row: number, earlier: Earlier, theirs: number): void {
    const found = this.found.get(earlier) ?? { rows: new Uint8Array(earlier.times.length), count: 0 };
    this.found.set(earlier, found);
    this.known[row] = found.rows[theirs] = 1;
    found.count++;
    this.keepers[row] = earlier;
    this.places[row] = theirs;
  }

  /** Whether that row counts, and has not been matched. */
  isFree(earlier: Earlier, theirs: number): boolean {
    return !earlier.isUndone && !this.found.get(earlier)?.rows[theirs];
  }

  /** Of a row of the file, or else of `earlier`. */
  pairOf(row: number, earlier?: Earlier): number {
    const { rows } = earlier ?? this.file;
    const a = rows[row * ROW]!;
    const b = rows[row * ROW + 1]!;
    return earlier ? pairOf(this.inFile[a]!, this.inFile[b]!) : pairOf(a, b);
  }

  /** The pair and the winner, as one number. */
  resultOf(row: number, earlier?: Earlier): number {
    return this.pairOf(row, earlier) * 4 + (earlier ?? this.file).rows[row * ROW + 2]!;
  }
}
