import type { Kysely } from 'kysely';
import type { WorkloadRef } from '../../../domain/workload/spec.js';
import type { Tables } from '../database/tables.js';

/** As long as an activity's attempt can last. */
const KEEP_MS = 30 * 86_400_000;

/** Leases that have ended. They tell an orphan from a stranger, and fence a runtime that can leave no tombstone. */
export class Revocations {
  constructor(private readonly db: Kysely<Tables>) {}

  revoke({ name, lease }: WorkloadRef): Promise<void> {
    return this.db.transaction().execute(async (trx) => {
      await trx
        .deleteFrom('revoked')
        .where('since', '<', new Date(Date.now() - KEEP_MS).toISOString())
        .execute();
      await trx
        .insertInto('revoked')
        .values({ name, lease, since: new Date().toISOString() })
        .onConflict((conflict) => conflict.doNothing())
        .execute();
    });
  }

  async isRevoked({ name, lease }: WorkloadRef): Promise<boolean> {
    const query = this.db.selectFrom('revoked').select('name');
    return (await query.where((row) => row.and({ name, lease })).execute()).length > 0;
  }
}
