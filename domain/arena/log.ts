import { A_FAILS, A_WINS, B_WINS, ROW, type BattleJudge } from './outcomes.js';

export interface Score {
  wins: number;
  losses: number;
  ties: number;
}

export interface ScoreQuery {
  id: string;
  /** Only what was fought from this time on. */
  since: string;
  opponent?: string;
}

/** What an import adds to its outcomes. */
interface Source {
  batch: number;
  /** When each was fought, in milliseconds, or 0. It may have been up to `leeway` later. */
  dates?: Float64Array;
  leeway: number;
}

interface Stretch {
  judge: BattleJudge;
  recorded: number;
  source?: Source;
  start: number;
  end: number;
}

/** Every outcome, in memory and in the order in which it was recorded. */
export class BattleLog {
  readonly names: string[] = [];
  private readonly numbers = new Map<string, number>();
  private stretches: Stretch[] = [];
  /** For each, its first model, and its second with the outcome in the low three bits. */
  private packed = new Uint32Array(1024);
  private length = 0;

  /** Returns the number that it gives each of `names`. */
  append(names: string[], rows: Uint32Array, judge: BattleJudge, time: string, source?: Source): number[] {
    const own = names.map(
      (name) => this.numbers.get(name) ?? this.numbers.set(name, this.names.push(name) - 1).size - 1,
    );
    const start = this.length;
    const end = start + (2 * rows.length) / ROW;
    if (end > this.packed.length) {
      const old = this.packed;
      this.packed = new Uint32Array(Math.max(end, 2 * old.length));
      this.packed.set(old);
    }
    for (let at = 0; at < rows.length; at += ROW) {
      this.packed[this.length++] = own[rows[at]!]!;
      this.packed[this.length++] = (own[rows[at + 1]!]! << 3) | rows[at + 2]!;
    }
    this.stretches.push({ judge, recorded: Date.parse(time), source, start, end });
    return own;
  }

  /** Nothing may have been appended under the new name yet. */
  rename(from: string, to: string): void {
    const number = this.numbers.get(from);
    if (number === undefined) return;
    this.numbers.delete(from);
    this.numbers.set(to, number);
    this.names[number] = to;
  }

  remove(batch: number): void {
    this.stretches = this.stretches.filter(({ source }) => source?.batch !== batch);
  }

  /** `time` is when it was fought, if that is known, and never after it was recorded. */
  each(judges: readonly BattleJudge[], visit: (a: number, b: number, outcome: number, time: number) => void): void {
    const { packed } = this;
    for (const { judge, recorded, source, start, end } of this.stretches) {
      if (!judges.includes(judge)) continue;
      for (let at = start; at < end; at += 2) {
        const date = source?.dates?.[(at - start) >>> 1];
        const time = date ? Math.min(date + source.leeway, recorded) : recorded;
        visit(packed[at]!, packed[at + 1]! >>> 3, packed[at + 1]! & 7, time);
      }
    }
  }

  /** Against `rivals` alone. */
  scores(judges: readonly BattleJudge[], queries: ScoreQuery[], rivals: string[]): Score[] {
    const scores = queries.map(() => ({ wins: 0, losses: 0, ties: 0 }));
    const asked = this.names.map((): { since: number; opponent?: string; score: Score }[] => []);
    for (const [index, query] of queries.entries()) {
      asked[this.numbers.get(query.id) ?? -1]?.push({
        ...query,
        since: Date.parse(query.since),
        score: scores[index]!,
      });
    }
    const isRival = new Set(rivals.map((name) => this.numbers.get(name)));
    const count = (model: number, other: number, result: keyof Score, time: number): void => {
      for (const { since, opponent, score } of asked[model]!) {
        if (time >= since && isRival.has(other) && (opponent ?? this.names[other]) === this.names[other])
          score[result]++;
      }
    };
    this.each(judges, (a, b, outcome, time) => {
      if (outcome >= A_FAILS) return;
      count(a, b, outcome === A_WINS ? 'wins' : outcome === B_WINS ? 'losses' : 'ties', time);
      count(b, a, outcome === B_WINS ? 'wins' : outcome === A_WINS ? 'losses' : 'ties', time);
    });
    return scores;
  }
}
