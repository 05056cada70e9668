import type { Kysely } from 'kysely';
import type { Tables } from '../database/tables.js';

/** Longer than a dry run may last. Only a server that died leaves one's token behind. */
const DRY_RUN_MS = 2 * 3_600_000;

export async function keepToken(trx: Kysely<Tables>, holder: string, sealed: string): Promise<void> {
  await trx.insertInto('hub_tokens').values({ holder, sealed, since: new Date().toISOString() }).execute();
}

export async function dropToken(trx: Kysely<Tables>, holder: string): Promise<void> {
  await trx.deleteFrom('hub_tokens').where('holder', '=', holder).execute();
}

/** Sealed tokens, apart from the records. A submission's is kept until its status is final. */
export class HubTokens {
  constructor(private readonly db: Kysely<Tables>) {}

  async of(holder: string): Promise<string | undefined> {
    const query = this.db.selectFrom('hub_tokens').select('sealed');
    return (await query.where('holder', '=', holder).executeTakeFirst())?.sealed;
  }

  /** For a dry run, which has no record. */
  async lend<Result>(holder: string, sealed: string, work: () => Promise<Result>): Promise<Result> {
    await this.db.transaction().execute(async (trx) => {
      await trx
        .deleteFrom('hub_tokens')
        .where('since', '<', new Date(Date.now() - DRY_RUN_MS).toISOString())
        .where('holder', 'not in', trx.selectFrom('submissions').select('id'))
        .execute();
      await keepToken(trx, holder, sealed);
    });
    return work().finally(() => this.db.transaction().execute((trx) => dropToken(trx, holder)));
  }
}
