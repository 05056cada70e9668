import { randomBytes } from 'node:crypto';
import type { Kysely } from 'kysely';
import type { Caller } from '../../../domain/access/keys.js';
import { MAX_FOLLOWS, type Follow } from '../../../domain/following/api.js';
import type { Seen } from '../../../domain/following/sightings.js';
import type { SubmissionRequest } from '../../../domain/submission/request.js';
import { Forbidden, Refusal } from '../../../domain/support/errors.js';
import type { Tables } from '../database/tables.js';

export interface NewFollow extends Caller {
  /** Its `model_repo` is the source. */
  request: SubmissionRequest;
  /** Null for the operator's key, which cannot be revoked. */
  key_id: string | null;
  sealed_token: string | null;
}

export interface ActiveFollow extends NewFollow {
  follow_id: string;
  created_at: string;
  seen: Seen;
}

/** Call it in the transaction that inserts the submission, so that none is made after `unfollow` has answered. */
export async function countSubmitted(trx: Kysely<Tables>, follow_id: string, submission_id: string): Promise<void> {
  const { numUpdatedRows } = await trx
    .updateTable('follows')
    .set((row) => ({ last_submission: submission_id, submitted: row('submitted', '+', 1) }))
    .where((row) => row.and({ follow_id, status: 'following' }))
    .executeTakeFirstOrThrow();
  if (!numUpdatedRows) throw new Refusal('The source is no longer followed.');
}

export async function stopFollowsOf(trx: Kysely<Tables>, key_id: string): Promise<void> {
  const last_error = `Its key, ${key_id}, was revoked. Follow it again with another.`;
  const stopped = { status: 'stopped', sealed_token: null, last_error, waiting: '[]' } as const;
  await trx.updateTable('follows').set(stopped).where('key_id', '=', key_id).execute();
}

/** The sources that are followed. Temporal's Schedules are made to match them. */
export class Follows {
  constructor(private readonly db: Kysely<Tables>) {}

  /** A developer has one follow for a source, so a second replaces the request, the key and the token of the first. */
  put({ request, ...given }: NewFollow): Promise<{ follow_id: string; created: boolean }> {
    const { developer_uid, key_id } = given;
    const source = request.model_repo;
    const terms = { ...given, request: JSON.stringify(request), status: 'following', last_error: null } as const;
    return this.db.transaction().execute(async (trx) => {
      const key = trx.selectFrom('keys').select('revoked_at').where('key_id', '=', key_id);
      if ((await key.executeTakeFirst())?.revoked_at) throw new Forbidden('The API key has just been revoked.');

      const query = trx.selectFrom('follows').select(['follow_id', 'source']);
      const own = await query.where('developer_uid', '=', developer_uid).execute();
      const earlier = own.find((each) => each.source === source)?.follow_id;
      if (earlier) {
        await trx.updateTable('follows').set(terms).where('follow_id', '=', earlier).execute();
        return { follow_id: earlier, created: false };
      }
      if (own.length >= MAX_FOLLOWS) {
        throw new Refusal(`${developer_uid} follows ${MAX_FOLLOWS} sources, which is the limit. Unfollow one first.`);
      }
      const follow_id = `follow-${randomBytes(6).toString('hex')}`;
      const seen = JSON.stringify({ folders: {}, missed: [] } satisfies Seen);
      const fresh = { follow_id, source, created_at: new Date().toISOString(), submitted: 0, seen, waiting: '[]' };
      await trx
        .insertInto('follows')
        .values({ ...terms, ...fresh })
        .execute();
      return { follow_id, created: true };
    });
  }

  async remove(id: string): Promise<void> {
    await this.db.transaction().execute((trx) => trx.deleteFrom('follows').where('follow_id', '=', id).execute());
  }

  /** Oldest first. */
  async list(id?: string): Promise<Follow[]> {
    const rows = await this.db
      .selectFrom('follows')
      .leftJoin('submissions as last', 'last.id', 'follows.last_submission')
      .selectAll('follows')
      .select(['last.request as last_request', 'last.status as last_status', 'last.created_at as last_time'])
      .$if(id !== undefined, (query) => query.where('follow_id', '=', id!))
      .orderBy('follows.created_at')
      .execute();
    return rows.map((row) => ({
      follow_id: row.follow_id,
      source: row.source,
      developer_uid: row.developer_uid,
      request: JSON.parse(row.request) as SubmissionRequest,
      status: row.status,
      created_at: row.created_at,
      submitted: row.submitted,
      last_checkpoint: row.last_submission
        ? {
            source: (JSON.parse(row.last_request!) as SubmissionRequest).model_repo,
            submission_id: row.last_submission,
            status: row.last_status!,
            time: row.last_time!,
          }
        : null,
      last_look_at: row.last_look_at,
      last_error: row.last_error,
      waiting: JSON.parse(row.waiting) as string[],
      missed: (JSON.parse(row.seen) as Seen).missed,
    }));
  }

  /** Those that should have a Schedule. */
  async activeIds(): Promise<string[]> {
    const rows = await this.db.selectFrom('follows').select('follow_id').where('status', '=', 'following').execute();
    return rows.map(({ follow_id }) => follow_id);
  }

  /** Undefined once it has been removed or has stopped. */
  async active(follow_id: string): Promise<ActiveFollow | undefined> {
    const row = await this.db
      .selectFrom('follows')
      .select(['follow_id', 'developer_uid', 'role', 'key_id', 'sealed_token', 'created_at', 'request', 'seen'])
      .where((each) => each.and({ follow_id, status: 'following' }))
      .executeTakeFirst();
    return row && { ...row, request: JSON.parse(row.request) as SubmissionRequest, seen: JSON.parse(row.seen) as Seen };
  }

  async saveLook({ follow_id, seen }: ActiveFollow, waiting: string[], last_error: string | null): Promise<void> {
    const look = { seen: JSON.stringify(seen), waiting: JSON.stringify(waiting), last_error };
    await this.db.transaction().execute((trx) =>
      trx
        .updateTable('follows')
        .set({ ...look, last_look_at: new Date().toISOString() })
        .where((row) => row.and({ follow_id, status: 'following' }))
        .execute(),
    );
  }
}
