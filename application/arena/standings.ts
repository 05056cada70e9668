import type { Imported, ImportOptions } from '../../domain/arena/api.js';
import type { Score, ScoreQuery } from '../../domain/arena/log.js';
import type { BattleJudge, PackedOutcomes } from '../../domain/arena/outcomes.js';
import type { Rated, Ratings } from '../../domain/arena/rating/ratings.js';
import type { ArenaSettings } from '../../domain/arena/settings.js';
import { InvalidInput } from '../../domain/support/errors.js';
import { within } from '../../domain/support/time-limit.js';
import type { Records } from '../../adapters/records/index.js';
import { Threads } from '../../adapters/system/threads.js';
import type { BattleHistory, Undone } from './history.js';

export interface Table extends Ratings {
  byName: Map<string, Rated>;
}

interface Cached {
  /** The last batch that it covers. */
  at: number;
  table: Promise<Table>;
  isDone: boolean;
}

const EMPTY: Table = { models: [], battles: 0, warnings: [], byName: new Map() };
/** A fit that is quicker than this is simply waited for. */
const QUICK_MS = 50;
/** So that under a stream of votes, fitting takes at most a fifth of a core. */
const REST_FACTOR = 4;
const UNKNOWN_SHOWN = 20;

/** Ratings and imports. They are worked out on a thread of their own, so that no model's request waits for them. */
export class Standings {
  private readonly thread = new Threads<unknown[], unknown>('application/arena/thread.js', 1);
  private readonly cached = new Map<string, Cached>();
  private readonly latest = new Map<string, { table: Table; milliseconds: number; ended: number }>();
  private importing: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly records: Records,
    private readonly settings: Pick<ArenaSettings, 'anchor' | 'anchor_rating'>,
  ) {}

  /** With every outcome recorded before the call. */
  async current(judges: readonly BattleJudge[]): Promise<Table> {
    const key = judges.join();
    const at = await this.records.outcomes.last();
    if (at === 0) return EMPTY;
    for (let cached; (cached = this.cached.get(key));) {
      if (cached.at >= at) return cached.table;
      if (cached.isDone) break;
      await cached.table.catch(() => undefined);
    }
    const fresh: Cached = { at, isDone: false, table: this.fit(judges).finally(() => (fresh.isDone = true)) };
    this.cached.set(key, fresh);
    return fresh.table.catch((error: unknown) => {
      this.cached.delete(key);
      throw error;
    });
  }

  /** As `current` while that is quick. Otherwise the last ratings, while new ones are made. */
  async recent(judges: readonly BattleJudge[]): Promise<Table> {
    const last = this.latest.get(judges.join());
    if (!last) return this.current(judges);
    const isQuick = last.milliseconds < QUICK_MS;
    if (!isQuick && performance.now() - last.ended < REST_FACTOR * last.milliseconds) return last.table;
    const current = this.current(judges).catch(() => undefined);
    return (await within(isQuick ? 10 * QUICK_MS : 0, current)) ?? last.table;
  }

  /** Against other submissions alone: losing to an outside model is no reason to retire. */
  async scores(judges: readonly BattleJudge[], queries: ScoreQuery[]): Promise<Score[]> {
    if ((await this.records.outcomes.last()) === 0) return queries.map(() => ({ wins: 0, losses: 0, ties: 0 }));
    await this.catchUp();
    const { submissions, deletions } = this.records;
    const rivals = [...(await submissions.ids()), ...(await deletions.standIns()).map(([, name]) => name)];
    return this.ask('scores', judges, queries, rivals);
  }

  /** The first's record against the second, in all their battles. Either may be a name from an imported file. */
  async between(judge: BattleJudge, id: string, opponent: string): Promise<Score> {
    if ((await this.records.outcomes.last()) === 0) return { wins: 0, losses: 0, ties: 0 };
    await this.catchUp();
    return (await this.ask('scores', [judge], [{ id, opponent, since: '0000-01-01' }], [opponent]))[0]!;
  }

  async undone(): Promise<Undone[]> {
    if ((await this.records.outcomes.last()) === 0) return [];
    await this.catchUp();
    return this.ask('undone');
  }

  /** All of the file's new rows count, or none. */
  import(path: string, options: ImportOptions, importer: string): Promise<Imported> {
    const done = this.importing.then(() =>
      this.importFile(path, options, importer).finally(() => this.ask('closeFile')),
    );
    this.importing = done.catch(() => undefined);
    // It counts already. This only spares the next reader the wait.
    return done.finally(() => this.catchUp().catch(() => undefined));
  }

  private async importFile(path: string, options: ImportOptions, importer: string): Promise<Imported> {
    const { outcomes, submissions } = this.records;
    const { name, judge } = options;
    await this.catchUp();
    const file = await this.ask('read', path, options);
    if ('faults' in file) throw new InvalidInput(name, file.faults);
    const known = new Set(await submissions.ids());
    const unknown_models = file.names.filter((model) => !known.has(model)).slice(0, UNKNOWN_SHOWN);
    for (;;) {
      await this.catchUp();
      const found = await this.ask('findNew', options);
      if ('faults' in found) throw new InvalidInput(name, found.faults);
      const { parts, notes, ...facts } = found;
      const import_id = parts === 0 ? null : await outcomes.import(this.parts(parts), { ...facts, judge, importer });
      if (import_id === undefined) continue;
      return { import_id, imported: facts.count, duplicates: file.count - facts.count, unknown_models, notes };
    }
  }

  private async *parts(count: number): AsyncGenerator<PackedOutcomes> {
    for (let index = 0; index < count; index++) yield await this.ask('part', index);
  }

  private async fit(judges: readonly BattleJudge[]): Promise<Table> {
    const { anchor, anchor_rating: rating } = this.settings;
    await this.catchUp();
    const model = anchor && (new Map(await this.records.deletions.standIns()).get(anchor) ?? anchor);
    const began = performance.now();
    const ratings = await this.ask('rate', judges, { anchor: model === undefined ? undefined : { model, rating } });
    const table = { ...ratings, byName: new Map(ratings.models.map((rated) => [rated.name, rated])) };
    this.latest.set(judges.join(), { table, milliseconds: performance.now() - began, ended: performance.now() });
    return table;
  }

  /** The thread is asked where it is, since one that was started again has nothing. */
  private async catchUp(): Promise<void> {
    const { outcomes, deletions } = this.records;
    const last = await this.ask('append', []);
    // Read after the parts, so that the thread knows of each stand-in before it meets one.
    for await (const parts of outcomes.after(last)) await this.ask('append', parts, await deletions.standIns(last));
  }

  private ask<Method extends keyof BattleHistory>(
    method: Method,
    ...args: Parameters<BattleHistory[Method]>
  ): Promise<Awaited<ReturnType<BattleHistory[Method]>>> {
    return this.thread.run([method, ...args]) as never;
  }
}
