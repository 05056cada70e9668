import type { Kysely } from 'kysely';
import type { LogQuery } from '../../../domain/submission/api.js';
import type { NewEvent, SubmissionEvent } from '../../../domain/submission/events.js';
import { MIB } from '../../../domain/parsing/limits.js';
import type { Tables } from '../database/tables.js';
import { markAnswered } from './sent-signals.js';
import { contains, inJson } from '../database/text.js';

const COLUMNS = ['cursor', 'submission_id', 'time', 'body'] as const;
/** SQLite reads on the server's one thread. */
const SEARCHED_AT_ONCE = 20_000;

export const MAX_LOG_BYTES = 256 * MIB;
export const MAX_LINE = 10_000;

const FULL: NewEvent = {
  key: 'log-full',
  type: 'log',
  level: 'warn',
  source: 'slipway',
  message: 'The log has reached its limit of 256 MiB. From here on it takes only statuses, stages and signals.',
};

/** An event's `body`. It carries the size of its submission's log so far, so that an append need not add that up. */
type Stored = object & { log_bytes?: number };

/** Appends within a transaction. Transactions run one at a time, so a reader never sees a cursor before a smaller one. */
export async function appendEvents(trx: Kysely<Tables>, submissionId: string, events: NewEvent[]): Promise<void> {
  if (events.length === 0) return;
  let cursor = await lastCursor(trx);
  let bytes = await logBytes(trx, submissionId);
  let saidFull = false;
  const time = new Date().toISOString();
  for (const event of events) {
    // Nothing old makes room, because a retry would add it again.
    const isDropped = bytes >= MAX_LOG_BYTES && (event.type === 'log' || event.type === 'progress') && !event.vital;
    if (isDropped && saidFull) continue;
    saidFull ||= isDropped;
    const { key, vital, ...body } = isDropped ? FULL : { ...event, message: cutToLength(event.message) };
    const log_bytes = bytes + Buffer.byteLength(key + JSON.stringify(body));
    const added = await trx
      .insertInto('events')
      .values({
        cursor: ++cursor,
        submission_id: submissionId,
        key,
        time,
        body: JSON.stringify({ ...body, log_bytes }),
      })
      .onConflict((conflict) => conflict.columns(['submission_id', 'key']).doNothing())
      .returning('cursor')
      .executeTakeFirst();
    if (added) bytes = log_bytes;
    if ('request_id' in event && event.request_id) await markAnswered(trx, submissionId, event.request_id);
  }
}

function cutToLength(message: string): string {
  if (message.length <= MAX_LINE) return message;
  return `${message.slice(0, MAX_LINE).replace(/[\ud800-\udbff]$/, '')}… (cut from ${message.length} characters)`;
}

async function logBytes(db: Kysely<Tables>, submissionId: string): Promise<number> {
  const own = db.selectFrom('events').select('body').where('submission_id', '=', submissionId);
  const last = await own.orderBy('cursor', 'desc').limit(1).executeTakeFirst();
  return (JSON.parse(last?.body ?? '{}') as Stored).log_bytes ?? 0;
}

/** It never goes back, even when the newest events are deleted. */
export async function lastCursor(db: Kysely<Tables>): Promise<number> {
  const lastOf = (table: 'events' | 'deleted_events') =>
    db.selectFrom(table).select('cursor').orderBy('cursor', 'desc').limit(1).as(table);
  const last = await db.selectNoFrom([lastOf('events'), lastOf('deleted_events')]).executeTakeFirstOrThrow();
  return Math.max(last.events ?? 0, last.deleted_events ?? 0);
}

export function fromRow<Row extends Omit<Tables['events'], 'key'>>({
  body,
  ...row
}: Row): SubmissionEvent & Omit<Row, 'body'> {
  const { log_bytes, ...event } = JSON.parse(body) as Stored;
  return { ...row, ...event } as SubmissionEvent & Omit<Row, 'body'>;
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
