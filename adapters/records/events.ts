import type { Kysely } from 'kysely';
import type { LogQuery } from '../../domain/api.js';
import type { NewEvent, SubmissionEvent } from '../../domain/events.js';
import type { Tables } from './tables.js';
import { contains, inJson } from './text.js';

const COLUMNS = ['cursor', 'submission_id', 'time', 'body'] as const;
/** SQLite reads on the server's one thread. */
const SEARCHED_AT_ONCE = 20_000;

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

function fromRow({ body, ...row }: Omit<Tables['events'], 'key'>): SubmissionEvent {
  return { ...row, ...(JSON.parse(body) as object) } as SubmissionEvent;
}

export class Events {
  constructor(private readonly db: Kysely<Tables>) {}

  async append(submissionId: string, events: NewEvent[]): Promise<void> {
    if (events.length > 0) await this.db.transaction().execute((trx) => appendEvents(trx, submissionId, events));
  }

  async after(submissionId: string, cursor: number, limit: number): Promise<SubmissionEvent[]> {
    const rows = await this.db
      .selectFrom('events')
      .select(COLUMNS)
      .where('submission_id', '=', submissionId)
      .where('cursor', '>', cursor)
      .orderBy('cursor')
      .limit(limit)
      .execute();
    return rows.map(fromRow);
  }

  /** Up to `limit` before a cursor, oldest first. A search reads only so far at once: go on from `earlier` unless it is null. */
  async before(
    submissionId: string,
    { before, limit, q }: LogQuery,
  ): Promise<{ events: SubmissionEvent[]; earlier: number | null }> {
    const own = this.db
      .selectFrom('events')
      .where('submission_id', '=', submissionId)
      .where('cursor', '<', before ?? Number.MAX_SAFE_INTEGER)
      .orderBy('cursor', 'desc');
    const edge = q
      ? (await own.select('cursor').offset(SEARCHED_AT_ONCE).limit(1).executeTakeFirst())?.cursor
      : undefined;
    const matching = q ? own.where(contains('body', inJson(q))).where('cursor', '>=', edge ?? 0) : own;
    const rows = await matching.select(COLUMNS).limit(limit).execute();
    // The query also finds the text in other fields.
    const events = rows.map(fromRow).filter(({ message }) => message.toLowerCase().includes(q?.toLowerCase() ?? ''));
    return { events: events.reverse(), earlier: rows.length === limit ? rows.at(-1)!.cursor : (edge ?? null) };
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
