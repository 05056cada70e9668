import type { Kysely } from 'kysely';
import type { NewEvent, SubmissionEvent } from '../../domain/events.js';
import type { Tables } from './tables.js';

/** Appends within a transaction. Transactions run one at a time, so a reader never sees a cursor before a smaller one. */
export async function appendEvents(trx: Kysely<Tables>, submissionId: string, events: NewEvent[]): Promise<void> {
  let cursor = await lastCursor(trx);
  const time = new Date().toISOString();
  for (const { key, ...body } of events) {
    await trx
      .insertInto('events')
      .values({ cursor: ++cursor, submission_id: submissionId, key, time, body: JSON.stringify(body) })
      .onConflict((conflict) => conflict.columns(['submission_id', 'key']).doNothing())
      .execute();
  }
}

async function lastCursor(db: Kysely<Tables>): Promise<number> {
  const last = await db.selectFrom('events').select('cursor').orderBy('cursor', 'desc').limit(1).executeTakeFirst();
  return last?.cursor ?? 0;
}

export class Events {
  constructor(private readonly db: Kysely<Tables>) {}

  async append(submissionId: string, events: NewEvent[]): Promise<void> {
    if (events.length > 0) await this.db.transaction().execute((trx) => appendEvents(trx, submissionId, events));
  }

  async after(submissionId: string, cursor: number, limit: number): Promise<SubmissionEvent[]> {
    const rows = await this.db
      .selectFrom('events')
      .select(['cursor', 'submission_id', 'time', 'body'])
      .where('submission_id', '=', submissionId)
      .where('cursor', '>', cursor)
      .orderBy('cursor')
      .limit(limit)
      .execute();
    return rows.map(({ body, ...row }) => ({ ...row, ...(JSON.parse(body) as object) }) as SubmissionEvent);
  }

  /** Each submission that has an event past `cursor`, with the cursor of its last. */
  async latestAfter(cursor: number): Promise<Map<string, number>> {
    const query = this.db.selectFrom('events').select(['submission_id', 'cursor']);
    const rows = await query.where('cursor', '>', cursor).orderBy('cursor').execute();
    return new Map(rows.map((row) => [row.submission_id, row.cursor]));
  }

  lastCursor(): Promise<number> {
    return lastCursor(this.db);
  }
}
