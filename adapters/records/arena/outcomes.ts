import { randomUUID } from 'node:crypto';
import { setImmediate as yieldToOthers } from 'node:timers/promises';
import type { Kysely } from 'kysely';
import { importIdOf, type BattleImport } from '../../../domain/arena/api.js';
import type { Origin } from '../../../domain/arena/import/comparison.js';
import {
  packOutcomes,
  type BattleJudge,
  type BattleOutcome,
  type PackedOutcomes,
} from '../../../domain/arena/outcomes.js';
import type { Tables } from '../database/tables.js';

type Batch = Tables['outcome_batches'];
export type StoredPart = PackedOutcomes & Batch & { part: number };

const BATCHES_READ = 500;
const SMALL = 100;
/** No import takes this long. */
const ABANDONED_MS = 86_400_000;

export async function appendOutcomes(
  trx: Kysely<Tables>,
  judge: BattleJudge,
  outcomes: BattleOutcome[],
): Promise<void> {
  if (outcomes.length === 0) return;
  const batch = randomUUID();
  await putPart(trx, batch, 0, packOutcomes(outcomes));
  await putBatch(trx, { batch, judge, importer: null, parts: 1, count: outcomes.length });
}

/** It tells all who read the log of a change to what they have read. Returns its number. */
export async function appendEmptyBatch(
  trx: Kysely<Tables>,
  facts: Pick<Batch, 'judge' | 'importer'> & { undoes?: number },
): Promise<number> {
  const batch = randomUUID();
  await putPart(trx, batch, 0, packOutcomes([]));
  return putBatch(trx, { ...facts, batch, parts: 1, count: 0 });
}

async function putPart(trx: Kysely<Tables>, batch: string, part: number, packed: PackedOutcomes): Promise<void> {
  await trx
    .insertInto('outcome_parts')
    .values({ batch, part, time: new Date().toISOString(), ...packed })
    .execute();
}

async function putBatch(
  trx: Kysely<Tables>,
  batch: Omit<Batch, 'number' | 'time' | 'origin' | 'undoes'> & Partial<Pick<Batch, 'origin' | 'undoes'>>,
): Promise<number> {
  const number = (await new Outcomes(trx).last()) + 1;
  await trx
    .insertInto('outcome_batches')
    .values({ ...batch, number, time: new Date().toISOString() })
    .execute();
  return number;
}

/** Every battle's outcome, in batches that are only ever appended. Only a deleted model's name is changed in them. */
export class Outcomes {
  constructor(private readonly db: Kysely<Tables>) {}

  async last(): Promise<number> {
    const newest = this.db.selectFrom('outcome_batches').select('number').orderBy('number', 'desc').limit(1);
    return (await newest.executeTakeFirst())?.number ?? 0;
  }

  /** A little at a time, since SQLite reads on the caller's thread. */
  async *after(number: number): AsyncGenerator<StoredPart[]> {
    const parts = this.db.selectFrom('outcome_parts').selectAll();
    for (;;) {
      const query = this.db.selectFrom('outcome_batches').selectAll().where('number', '>', number);
      const batches = await query.orderBy('number').limit(BATCHES_READ).execute();
      const [oldest] = batches;
      if (!oldest) return;
      const large = batches.findIndex(({ count }) => count > SMALL);
      const small = large < 0 ? batches : batches.slice(0, large);
      if (small.length > 0) {
        const found = await parts
          .where(
            'batch',
            'in',
            small.map(({ batch }) => batch),
          )
          .execute();
        const byBatch = new Map(found.map((part) => [part.batch, part]));
        yield small.map((batch) => ({ ...byBatch.get(batch.batch)!, ...batch }));
      }
      for (let part = 0; small.length === 0 && part < oldest.parts; part++) {
        const found = await parts.where((row) => row.and({ batch: oldest.batch, part })).executeTakeFirstOrThrow();
        yield [{ ...found, ...oldest }];
      }
      number = (small.at(-1) ?? oldest).number;
    }
  }

  /**
   * Writes the parts in short transactions, and then makes them all count in one. Returns its id. It keeps nothing if
   * another import, or an undo, has come after the batch `checkedAt`, against which these were found to be new.
   */
  async import(
    parts: AsyncIterable<PackedOutcomes>,
    {
      checkedAt,
      origin,
      ...facts
    }: Pick<Batch, 'judge' | 'importer' | 'count'> & { checkedAt: number; origin?: Origin },
  ): Promise<string | undefined> {
    const batch = randomUUID();
    let count = 0;
    for await (const packed of parts) {
      await this.db.transaction().execute((trx) => putPart(trx, batch, count++, packed));
      await yieldToOthers();
    }
    const id = await this.db.transaction().execute(async (trx) => {
      const later = trx.selectFrom('outcome_batches').select('number').where('number', '>', checkedAt);
      if (await later.where('importer', 'is not', null).executeTakeFirst()) return undefined;
      return importIdOf(
        await putBatch(trx, { ...facts, batch, parts: count, origin: origin && JSON.stringify(origin) }),
      );
    });
    if (!id) await this.drop(batch);
    return id;
  }

  /** Newest first. */
  async imports(): Promise<BattleImport[]> {
    const query = this.db.selectFrom('outcome_batches').selectAll().where('importer', 'is not', null);
    const batches = await query.orderBy('number', 'desc').execute();
    const undos = new Map(batches.map(({ undoes, importer, time }) => [undoes, { actor: importer!, time }]));
    return batches
      .filter(({ undoes }) => undoes === null)
      .map(({ number, judge, count, importer, time, origin }) => {
        const { name = null, batch = null, overlaps = [] } = JSON.parse(origin ?? '{}') as Partial<Origin>;
        const facts = { name, batch, judge, battles: count, actor: importer!, imported_at: time, overlaps };
        return { import_id: importIdOf(number), ...facts, undone: undos.get(number) ?? null };
      });
  }

  /** It is one more batch, so that all who read the log learn of it. Undefined if there is no such import. */
  undo(id: string, actor: string): Promise<BattleImport | undefined> {
    return this.db.transaction().execute(async (trx) => {
      const find = async (): Promise<BattleImport | undefined> =>
        (await new Outcomes(trx).imports()).find(({ import_id }) => import_id === id);
      const found = await find();
      if (!found || found.undone) return found;
      await appendEmptyBatch(trx, { judge: found.judge, importer: actor, undoes: Number(id.split('-')[1]) });
      return find();
    });
  }

  /** Deletes what imports left that were cut off. */
  async sweep(): Promise<void> {
    const abandoned = await this.db
      .selectFrom('outcome_parts')
      .select('batch')
      .distinct()
      .where((row) =>
        row.not(
          row.exists(
            row
              .selectFrom('outcome_batches')
              .select('number')
              .whereRef('outcome_batches.batch', '=', 'outcome_parts.batch'),
          ),
        ),
      )
      .where('time', '<', new Date(Date.now() - ABANDONED_MS).toISOString())
      .execute();
    for (const { batch } of abandoned) await this.drop(batch);
  }

  private async drop(batch: string): Promise<void> {
    await this.db.transaction().execute((trx) => trx.deleteFrom('outcome_parts').where('batch', '=', batch).execute());
  }
}
