import { createHash, randomBytes } from 'node:crypto';
import type { Kysely } from 'kysely';
import type { ApiKey, Caller, NewApiKey } from '../../../domain/access/keys.js';
import { stopFollowsOf } from '../following/follows.js';
import { routesChanged } from '../inference/routes.js';
import type { Tables } from '../database/tables.js';

const PUBLIC = ['key_id', 'developer_uid', 'role', 'created_at', 'revoked_at'] as const;

/** API keys beside the home's own. A key is 256 random bits, so a plain hash of it is as good as a slow one. */
export class Keys {
  constructor(private readonly db: Kysely<Tables>) {}

  async create(owner: Caller): Promise<NewApiKey> {
    const api_key = `slip_${randomBytes(32).toString('base64url')}`;
    const key = {
      key_id: `key_${randomBytes(6).toString('hex')}`,
      ...owner,
      created_at: new Date().toISOString(),
      revoked_at: null,
    };
    await this.db.transaction().execute(async (trx) => {
      await trx
        .insertInto('keys')
        .values({ ...key, sha256: hashOf(api_key) })
        .execute();
      await routesChanged(trx);
    });
    return { ...key, api_key };
  }

  list(): Promise<ApiKey[]> {
    return this.db.selectFrom('keys').select(PUBLIC).orderBy('created_at').execute();
  }

  /** Null for the operator's key, which is not on record. */
  async idOf(key: string): Promise<string | null> {
    const query = this.db.selectFrom('keys').select('key_id').where('sha256', '=', hashOf(key));
    return (await query.executeTakeFirst())?.key_id ?? null;
  }

  /** Returns false if this sign-in link has been used. It is remembered for well over the `seconds` that it lasts. */
  spendLink(link: Buffer, seconds: number): Promise<boolean> {
    const row = {
      sha256: hashOf(link.toString('hex')),
      expires: new Date(Date.now() + 10_000 * seconds).toISOString(),
    };
    return this.db.transaction().execute(async (trx) => {
      await trx.deleteFrom('sign_in_links').where('expires', '<', new Date().toISOString()).execute();
      const insert = trx
        .insertInto('sign_in_links')
        .values(row)
        .onConflict((conflict) => conflict.doNothing());
      return Boolean((await insert.executeTakeFirstOrThrow()).numInsertedOrUpdatedRows);
    });
  }

  /** Undefined if there is no such key. */
  revoke(id: string): Promise<ApiKey | undefined> {
    return this.db.transaction().execute(async (trx) => {
      const update = trx.updateTable('keys').set({ revoked_at: new Date().toISOString() });
      await update.where('key_id', '=', id).where('revoked_at', 'is', null).execute();
      await stopFollowsOf(trx, id);
      await routesChanged(trx);
      return trx.selectFrom('keys').select(PUBLIC).where('key_id', '=', id).executeTakeFirst();
    });
  }
}

export function hashOf(key: string): string {
  return createHash('sha256').update(key).digest('hex');
}
