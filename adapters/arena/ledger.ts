import { createReadStream } from 'node:fs';
import { readBattleFile, type BattleFile } from '../../domain/battles/import.js';
import { KeySet } from '../../domain/battles/key-set.js';
import { BattleLog, type Score, type ScoreQuery } from '../../domain/battles/log.js';
import { packRows, ROW, unpack, type BattleJudge, type Part } from '../../domain/battles/outcomes.js';
import { rate, type RatingOptions, type Ratings } from '../../domain/battles/ratings.js';
import { InvalidInput, type Fault } from '../../domain/errors.js';
import type { StoredPart } from '../records/outcomes.js';

/** What the arena's thread keeps and does: every outcome, and the file that is being imported. */
export class Ledger {
  private readonly log = new BattleLog();
  private readonly keys = new KeySet();
  private next = { number: 1, part: 0 };
  private file: BattleFile = { names: [], parts: [], count: 0, repeated: 0 };

  /** Returns the last batch that it has whole. It passes over parts that it has, and takes none past a gap. */
  append(parts: StoredPart[]): number {
    for (const stored of parts) {
      const { number, part } = this.next;
      if (stored.number !== number || stored.part !== part) continue;
      const { names, rows } = unpack(stored);
      this.log.append(names, rows, stored.judge, stored.time);
      for (let at = 0; at < rows.length; at += ROW) if (rows[at + 3]) this.keys.add(rows[at + 3]!, rows[at + 4]!);
      this.next = part + 1 < stored.parts ? { number, part: part + 1 } : { number: number + 1, part: 0 };
    }
    return this.next.number - 1;
  }

  rate(judges: readonly BattleJudge[], options: RatingOptions): Ratings {
    return rate(this.log, judges, options);
  }

  scores(judges: readonly BattleJudge[], queries: ScoreQuery[], rivals: string[]): Score[] {
    return this.log.scores(judges, queries, rivals);
  }

  /** An error would lose its faults on the way to the other thread, so they are returned. */
  async read(
    path: string,
    subject: string,
    judge: BattleJudge,
  ): Promise<Pick<BattleFile, 'names' | 'count'> | { faults: Fault[] }> {
    try {
      this.file = await readBattleFile(() => createReadStream(path), subject, judge);
      return { names: this.file.names, count: this.file.count + this.file.repeated };
    } catch (error) {
      if (error instanceof InvalidInput) return { faults: error.faults };
      throw error;
    }
  }

  /** Takes from the file the rows that the log has. */
  dropKnown(): { parts: number; count: number; checkedAt: number } {
    const parts = this.file.parts.map((rows) => {
      let kept = 0;
      for (let at = 0; at < rows.length; at += ROW) {
        if (this.keys.has(rows[at + 3]!, rows[at + 4]!)) continue;
        rows.copyWithin(kept, at, at + ROW);
        kept += ROW;
      }
      return rows.subarray(0, kept);
    });
    this.file.parts = parts.filter(({ length }) => length > 0);
    const count = parts.reduce((sum, { length }) => sum + length / ROW, 0);
    return { parts: this.file.parts.length, count, checkedAt: this.next.number - 1 };
  }

  part(index: number): Part {
    return packRows(this.file.parts[index]!, (model) => this.file.names[model]!);
  }

  closeFile(): void {
    this.file = { names: [], parts: [], count: 0, repeated: 0 };
  }
}
