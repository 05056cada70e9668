import type { Kysely } from 'kysely';
import type { Pause } from '../../domain/battles/api.js';
import type { Tables } from './tables.js';

/** The operator's stop for all that Slipway would delete, retire or promote by itself. */
export class PauseSwitch {
  constructor(private readonly db: Kysely<Tables>) {}

  async get(): Promise<Pause | null> {
    return (await this.db.selectFrom('pause').selectAll().executeTakeFirst()) ?? null;
  }

  set(pause: Omit<Pause, 'time'> | null): Promise<void> {
    return this.db.transaction().execute(async (trx) => {
      await trx.deleteFrom('pause').execute();
      if (pause)
        await trx
          .insertInto('pause')
          .values({ ...pause, time: new Date().toISOString() })
          .execute();
    });
  }
}
