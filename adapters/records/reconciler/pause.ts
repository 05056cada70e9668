import type { Kysely } from 'kysely';
import type { Pause } from '../../../domain/arena/api.js';
import type { Tables } from '../database/tables.js';

/** The operator's stop for all that Slipway would delete, retire or promote by itself. */
export class PauseSwitch {
  constructor(private readonly db: Kysely<Tables>) {}

  async get(): Promise<Pause | null> {
    return (await this.db.selectFrom('pause').selectAll().executeTakeFirst()) ?? null;
  }

  /** `causes` are remembered with it, so that they pause nothing again after a resume. */
  set(pause: Omit<Pause, 'time'> | null, causes: { key: string }[] = []): Promise<void> {
    const time = new Date().toISOString();
    return this.db.transaction().execute(async (trx) => {
      await trx.deleteFrom('pause').execute();
      if (pause)
        await trx
          .insertInto('pause')
          .values({ ...pause, time })
          .execute();
      for (const { key } of causes) {
        await trx
          .insertInto('pause_causes')
          .values({ key })
          .onConflict((conflict) => conflict.doNothing())
          .execute();
      }
    });
  }

  async unknownAmong<Cause extends { key: string }>(causes: Cause[]): Promise<Cause[]> {
    if (causes.length === 0) return [];
    const known = new Set((await this.db.selectFrom('pause_causes').select('key').execute()).map(({ key }) => key));
    return causes.filter(({ key }) => !known.has(key));
  }
}
