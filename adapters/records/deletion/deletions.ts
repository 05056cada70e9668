import type { Kysely } from 'kysely';
import type { StandIn } from '../../../domain/arena/stand-in.js';
import type { DeletionReceipt, LeftInTemporal } from '../../../domain/submission/deletion.js';
import type { Tables } from '../database/tables.js';
import { erase } from './erase.js';

export interface UnfinishedDeletion extends LeftInTemporal {
  id: string;
  deleted_at: string;
}

/** Deletes ended submissions, and knows which were. The reconciler deletes what they had outside the database. */
export class Deletions {
  constructor(private readonly db: Kysely<Tables>) {}

  /** All of it or nothing, and safe to repeat. Undefined if there never was such a submission. Throws `StillNeeded`. */
  delete(id: string, actor: string): Promise<DeletionReceipt | undefined> {
    return this.db.transaction().execute(async (trx) => {
      const row = await trx.selectFrom('submissions').selectAll().where('id', '=', id).executeTakeFirst();
      const also_deleted = row ? await erase(trx, row, actor) : [];
      const deletion = await new Deletions(trx).get(id);
      return deletion && { submission_id: id, outcome: row ? 'deleted' : 'unchanged', ...deletion, also_deleted };
    });
  }

  get(id: string): Promise<Pick<DeletionReceipt, 'deleted_at' | 'deleted_by'> | undefined> {
    return this.db.selectFrom('deletions').select(['deleted_at', 'deleted_by']).where('id', '=', id).executeTakeFirst();
  }

  /** Oldest first. */
  async unfinished(limit: number): Promise<UnfinishedDeletion[]> {
    const query = this.db.selectFrom('deletions').select(['id', 'deleted_at', 'left_in_temporal']);
    const rows = await query.where('left_in_temporal', '>', '').orderBy('deleted_at').limit(limit).execute();
    return rows.map(({ left_in_temporal, ...row }) => ({
      ...row,
      ...(JSON.parse(left_in_temporal!) as LeftInTemporal),
    }));
  }

  async finish(id: string): Promise<void> {
    await this.db
      .transaction()
      .execute((trx) => trx.updateTable('deletions').set({ left_in_temporal: null }).where('id', '=', id).execute());
  }

  /** Those that were made after that batch of outcomes. */
  async standIns(after = 0): Promise<StandIn[]> {
    const query = this.db.selectFrom('deletions').select(['id', 'stand_in']).where('stand_in_batch', '>', after);
    return (await query.execute()).map(({ id, stand_in }) => [id, stand_in!]);
  }
}
