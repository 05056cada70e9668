import type { Kysely } from 'kysely';
import type { Tables } from '../database/tables.js';
import { contains } from '../database/text.js';

type Sent = Tables['sent_signals'];

/** Signals are answered in order, so one that was sent earlier and is still listed has been lost with its run. */
export async function markAnswered(trx: Kysely<Tables>, submissionId: string, requestId: string): Promise<void> {
  const sent = trx.selectFrom('sent_signals as answered').select('since').where('request_id', '=', requestId);
  await trx.deleteFrom('sent_signals').where('submission_id', '=', submissionId).where('since', '<=', sent).execute();
}

/** The signals that Temporal has taken and no workflow has answered. `appendEvents` removes each with its answer. */
export class SentSignals {
  constructor(private readonly db: Kysely<Tables>) {}

  /** `cursor` is the log's from before it was sent. It may have been answered since. */
  note(sent: Sent, cursor: number): Promise<void> {
    return this.db.transaction().execute(async (trx) => {
      const answer = await trx
        .selectFrom('events')
        .select('cursor')
        .where('submission_id', '=', sent.submission_id)
        .where('cursor', '>', cursor)
        .where(contains('body', sent.request_id))
        .executeTakeFirst();
      if (!answer) await trx.insertInto('sent_signals').values(sent).execute();
    });
  }

  /** Oldest first. */
  async of(submissionIds: string[]): Promise<Sent[]> {
    if (submissionIds.length === 0) return [];
    const query = this.db.selectFrom('sent_signals').selectAll().where('submission_id', 'in', submissionIds);
    return query.orderBy('since').execute();
  }
}
