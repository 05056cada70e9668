import type { Kysely } from 'kysely';
import { deliveryName } from '../../../domain/webhook/delivery.js';
import type { Tables } from '../database/tables.js';
import { COUNTED_ENDINGS, keyEndsIn } from '../monitoring.js';
import { lastCursor } from '../submission/events.js';

const COUNTED_FIELDS = ['type', 'status', 'stage', 'outcome', 'seconds'];

/**
 * Deletes a log, but for what the metrics count: a counter that fell would read as reset, and its whole value as new.
 * Returns the ids that the workflows which told webhooks of it would have.
 */
export async function eraseEvents(trx: Kysely<Tables>, id: string): Promise<string[]> {
  const own = trx.selectFrom('events').select(['cursor', 'key', 'body']).where('submission_id', '=', id);
  const counted = (await own.where(keyEndsIn(COUNTED_ENDINGS)).execute()).map(({ cursor, key, body }) => ({
    cursor,
    key: key.slice(key.lastIndexOf(':')),
    body: JSON.stringify(JSON.parse(body), COUNTED_FIELDS),
  }));
  const newest = { cursor: (await lastCursor(trx)) + 1, key: 'deletion', body: '{}' };
  for (const row of [...counted, newest]) await trx.insertInto('deleted_events').values(row).execute();
  await trx.deleteFrom('events').where('submission_id', '=', id).execute();

  const webhooks = await trx.selectFrom('webhook_cursors').select('name').execute();
  return counted
    .filter(({ key }) => key === ':status')
    .flatMap(({ cursor }) => webhooks.map(({ name }) => deliveryName({ webhook: name, cursor })));
}
