import type { Kysely } from 'kysely';
import type { Tables } from '../database/tables.js';

const WATCH_MS = 3_600_000;

/** Names in the store under which nothing should be, and something may: a killed job's last request can land late. */
export class Leftovers {
  constructor(private readonly db: Kysely<Tables>) {}

  /** For an hour, from `seconds` on. */
  watch(name: string, seconds = 0): Promise<void> {
    const since = new Date(Date.now() + seconds * 1000).toISOString();
    return this.db.transaction().execute(async (trx) => {
      await trx
        .deleteFrom('leftovers')
        .where((row) => row('name', '=', name).or('since', '<', hourAgo()))
        .execute();
      await trx.insertInto('leftovers').values({ name, since }).execute();
    });
  }

  async suspects(): Promise<string[]> {
    const query = this.db.selectFrom('leftovers').select('name').where('since', '>=', hourAgo());
    return (await query.where('since', '<=', new Date().toISOString()).execute()).map(({ name }) => name);
  }
}

function hourAgo(): string {
  return new Date(Date.now() - WATCH_MS).toISOString();
}
