import { createReadStream } from 'node:fs';
import { importIdOf, type ImportOptions } from '../../domain/arena/api.js';
import type { Earlier, Origin } from '../../domain/arena/import/comparison.js';
import { SECOND } from '../../domain/arena/file/time.js';
import { pick, readBattleFile, type BattleFile } from '../../domain/arena/import/battle-file.js';
import { BattleLog, type Score, type ScoreQuery } from '../../domain/arena/log.js';
import { newRowsOf, type NewRows } from '../../domain/arena/import/new-rows.js';
import { packRows, ROW, unpack, type BattleJudge, type PackedOutcomes } from '../../domain/arena/outcomes.js';
import { rate, type LastFit, type RatingOptions, type Ratings } from '../../domain/arena/rating/ratings.js';
import type { StandIn } from '../../domain/arena/stand-in.js';
import { InvalidInput, type Fault } from '../../domain/support/errors.js';
import type { StoredPart } from '../../adapters/records/arena/outcomes.js';

const PART_ROWS = 5000;

/** An error would lose its faults on the way to the other thread, so they are returned. */
export type OrFaults<Result> = Result | { faults: Fault[] };

/** An import that counted from one time to another. */
export interface Undone {
  id: string;
  judge: BattleJudge;
  from: string;
  to: string;
  models: Set<string>;
}

/** What the arena's thread keeps and does: every outcome, and the file that is being imported. */
export class BattleHistory {
  private readonly log = new BattleLog();
  private readonly imports = new Map<number, Earlier>();
  private readonly takenBack: Undone[] = [];
  private readonly standIns = new Map<string, string>();
  private readonly fits = new Map<string, LastFit>();
  private next = { number: 1, part: 0, row: 0 };
  private file: BattleFile | undefined;
  private newRows: Uint32Array | undefined;

  /** Returns the last batch that it has whole. It passes over parts that it has, and takes none past a gap. */
  append(parts: StoredPart[], standIns: StandIn[] = []): number {
    for (const [id, name] of standIns) {
      this.standIns.set(id, name);
      this.log.rename(id, name);
    }
    for (const stored of parts) {
      const { number, part, row } = this.next;
      if (stored.number !== number || stored.part !== part) continue;
      const { names: given, rows, times } = unpack(stored);
      const names = this.withStandIns(given);
      if (stored.undoes !== null) this.undo(stored.undoes, stored.time);
      else if (stored.importer === null) this.log.append(names, rows, stored.judge, stored.time);
      else this.appendImported(stored, row, names, rows, times);
      const isLast = part + 1 >= stored.parts;
      this.next = isLast
        ? { number: number + 1, part: 0, row: 0 }
        : { number, part: part + 1, row: row + rows.length / ROW };
    }
    return this.next.number - 1;
  }

  rate(judges: readonly BattleJudge[], options: RatingOptions): Ratings {
    const last: LastFit = this.fits.get(judges.join()) ?? { covariances: new Map() };
    this.fits.set(judges.join(), last);
    return rate(this.log, judges, options, last);
  }

  scores(judges: readonly BattleJudge[], queries: ScoreQuery[], rivals: string[]): Score[] {
    return this.log.scores(judges, queries, rivals);
  }

  undone(): Undone[] {
    return this.takenBack;
  }

  read(path: string, { name, judge, dates }: ImportOptions): Promise<OrFaults<{ names: string[]; count: number }>> {
    return orFaults(async () => {
      const releaseJudge = [...this.imports.values()].some(({ origin, isUndone }) => !origin && !isUndone)
        ? judge
        : undefined;
      // Each reading says where it starts, since on macOS all who open /dev/fd/N share one position.
      this.file = await readBattleFile(() => createReadStream(path, { start: 0 }), name, { dates, releaseJudge });
      return { names: this.file.names, count: this.file.times.length };
    });
  }

  /** Chooses the rows of the file that the log lacks. */
  findNew(
    options: ImportOptions,
  ): Promise<OrFaults<Omit<NewRows, 'rows'> & { parts: number; count: number; checkedAt: number }>> {
    return orFaults(() => {
      // So that a file which was imported before a deletion is still known.
      this.file = { ...this.file!, names: this.withStandIns(this.file!.names) };
      const { rows, ...rest } = newRowsOf(this.file, [...this.imports.values()], this.log.names, options);
      this.newRows = rows;
      return {
        ...rest,
        parts: Math.ceil(rows.length / PART_ROWS),
        count: rows.length,
        checkedAt: this.next.number - 1,
      };
    });
  }

  part(index: number): PackedOutcomes {
    const { rows, times } = pick(this.file!, this.newRows!.subarray(index * PART_ROWS, (index + 1) * PART_ROWS));
    return packRows(rows, (model) => this.file!.names[model]!, times);
  }

  closeFile(): void {
    this.file = this.newRows = undefined;
  }

  private withStandIns(names: string[]): string[] {
    return names.map((name) => this.standIns.get(name) ?? name);
  }

  private appendImported(
    { number, judge, time, count, origin }: StoredPart,
    first: number,
    names: string[],
    rows: Uint32Array,
    times: Float64Array | undefined,
  ): void {
    const earlier = this.imports.get(number) ?? {
      id: importIdOf(number),
      judge,
      time,
      origin: origin === null ? null : (JSON.parse(origin) as Origin),
      rows: new Uint32Array(count * ROW),
      times: new Float64Array(count),
    };
    this.imports.set(number, earlier);
    if (times) earlier.times.set(times, first);
    const dates = times && earlier.times.subarray(first, first + times.length);
    // A battle of the very second in which a model was deployed came after that.
    const leeway = Math.min(earlier.origin?.span ?? 0, SECOND);
    const numbers = this.log.append(names, rows, judge, time, { batch: number, dates, leeway });
    earlier.rows.set(
      rows.map((value, at) => (at % ROW < 2 ? numbers[value]! : value)),
      first * ROW,
    );
  }

  private undo(number: number, to: string): void {
    // Its rows stay, as part of the files that passed over them.
    const { id, judge, time, rows } = Object.assign(this.imports.get(number)!, { isUndone: true });
    const models = new Set<string>();
    for (let at = 0; at < rows.length; at += ROW)
      models.add(this.log.names[rows[at]!]!).add(this.log.names[rows[at + 1]!]!);
    this.takenBack.push({ id, judge, from: time, to, models });
    this.log.remove(number);
  }
}

async function orFaults<Result>(work: () => Result | Promise<Result>): Promise<OrFaults<Result>> {
  try {
    return await work();
  } catch (error) {
    if (error instanceof InvalidInput) return { faults: error.faults };
    throw error;
  }
}
