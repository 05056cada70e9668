import { sql, type Kysely, type RawBuilder, type SqlBool } from 'kysely';
import type { SubmissionEvent } from '../../domain/submission/events.js';
import type { ReclaimedKind } from '../../domain/reconciler/plan.js';
import type { Status } from '../../domain/submission/status.js';
import { UNDELIVERED } from '../../domain/webhook/delivery.js';
import { fromRow } from './submission/events.js';
import type { Tables } from './database/tables.js';

/** Events looked at in one query, since SQLite holds up the process while it reads. */
const PAGE = 2000;

/** How the keys of the events that the metrics count end. */
export const COUNTED_ENDINGS = ['status', 'ended', UNDELIVERED];

type Counted<Event> = Event extends unknown
  ? Pick<Event, keyof Event & ('type' | 'status' | 'stage' | 'outcome' | 'seconds')>
  : never;

export function keyEndsIn(endings: string[]): RawBuilder<SqlBool> {
  const each = endings.map((ending) => sql`${sql.ref('key')} like ${`%:${ending}`}`);
  return sql<SqlBool>`(${sql.join(each, sql` or `)})`;
}

/** What the metrics and the webhooks read and keep. */
export class Monitoring {
  constructor(private readonly db: Kysely<Tables>) {}

  /** One page of the events of all submissions whose keys end in one of `endings`. Go on from `cursor` until `last`. */
  async tail(
    after: number,
    last: number,
    endings: string[],
  ): Promise<{ events: (SubmissionEvent & { key: string })[]; cursor: number }> {
    const cursor = Math.min(after + PAGE, last);
    const rows = await this.db
      .selectFrom('events')
      .selectAll()
      .where('cursor', '>', after)
      .where('cursor', '<=', cursor)
      .where(keyEndsIn(endings))
      .orderBy('cursor')
      .execute();
    return { events: rows.map(fromRow), cursor };
  }

  /** As `tail`, for what the metrics count, in no order. One query reads deleted events too, so that none counts twice. */
  async counted(
    after: number,
    last: number,
  ): Promise<{ events: (Counted<SubmissionEvent> & { key: string })[]; cursor: number }> {
    const cursor = Math.min(after + PAGE, last);
    const pageOf = (table: 'events' | 'deleted_events') =>
      this.db
        .selectFrom(table)
        .select(['key', 'body'])
        .where('cursor', '>', after)
        .where('cursor', '<=', cursor)
        .where(keyEndsIn(COUNTED_ENDINGS));
    const rows = await pageOf('events').unionAll(pageOf('deleted_events')).execute();
    return {
      events: rows.map(({ key, body }) => ({ ...(JSON.parse(body) as Counted<SubmissionEvent>), key })),
      cursor,
    };
  }

  census(): Promise<{ status: Status; health: string | null; sleep: string | null; count: number }[]> {
    return this.db
      .selectFrom('submissions')
      .select(({ fn }) => ['status', 'health', 'sleep', fn.countAll<number>().as('count')])
      .groupBy(['status', 'health', 'sleep'])
      .execute();
  }

  reclaimed(): Promise<Tables['reclaimed'][]> {
    return this.db.selectFrom('reclaimed').selectAll().execute();
  }

  countReclaimed(kind: ReclaimedKind): Promise<void> {
    return this.db.transaction().execute(async (trx) => {
      await trx
        .insertInto('reclaimed')
        .values({ kind, count: 1 })
        .onConflict((conflict) =>
          conflict.column('kind').doUpdateSet((row) => ({ count: row('reclaimed.count', '+', 1) })),
        )
        .execute();
    });
  }

  async webhookCursors(): Promise<Map<string, number>> {
    const rows = await this.db.selectFrom('webhook_cursors').selectAll().execute();
    return new Map(rows.map(({ name, cursor }) => [name, cursor]));
  }

  /** It never moves back. */
  advanceWebhook(name: string, cursor: number): Promise<void> {
    return this.db.transaction().execute(async (trx) => {
      await trx
        .insertInto('webhook_cursors')
        .values({ name, cursor })
        .onConflict((conflict) =>
          conflict.column('name').doUpdateSet({ cursor }).where('webhook_cursors.cursor', '<', cursor),
        )
        .execute();
    });
  }

  forgetWebhook(name: string): Promise<void> {
    return this.db.transaction().execute(async (trx) => {
      await trx.deleteFrom('webhook_cursors').where('name', '=', name).execute();
    });
  }
}
