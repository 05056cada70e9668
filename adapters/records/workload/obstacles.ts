import type { Kysely } from 'kysely';
import type { Stage } from '../../../domain/submission/status.js';
import type { WorkloadRef } from '../../../domain/workload/spec.js';
import { findHolds } from '../capacity/holds.js';
import type { ObstacleRow, Tables } from '../database/tables.js';

/** What holds up each job or service in the cluster. An obstacle goes with its workload's hold. */
export class Obstacles {
  constructor(private readonly db: Kysely<Tables>) {}

  /** Undefined clears it. */
  set({ name, lease }: WorkloadRef, stage: Stage, waits_for: string | undefined): Promise<void> {
    return this.db.transaction().execute(async (trx) => {
      const holds = await findHolds(trx, { name, lease });
      const hold = holds.find(({ kind }) => kind === 'job' || kind === 'service');
      if (!hold) return;
      if (waits_for === undefined) {
        await trx
          .deleteFrom('obstacles')
          .where((row) => row.and(hold))
          .execute();
        return;
      }
      await trx
        .insertInto('obstacles')
        .values({ ...hold, stage, waits_for, since: new Date().toISOString() })
        .onConflict((conflict) => conflict.columns(['kind', 'name', 'holder', 'lease']).doUpdateSet({ waits_for }))
        .execute();
    });
  }

  all(): Promise<ObstacleRow[]> {
    return this.db.selectFrom('obstacles').selectAll().orderBy('since').execute();
  }
}
