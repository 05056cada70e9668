import { createHash, randomBytes } from 'node:crypto';
import type { Kysely } from 'kysely';
import { whyUnfit, type ApiKey, type Caller, type KeyLimits, type NewApiKey } from '../../../domain/access/keys.js';
import { Refusal } from '../../../domain/support/errors.js';
import { stopFollowsOf } from '../following/follows.js';
import { routesChanged } from '../inference/routes.js';
import type { Tables } from '../database/tables.js';
import { withLimits } from './limits.js';

const PUBLIC = ['key_id', 'developer_uid', 'role', 'created_at', 'revoked_at', 'limits'] as const;

/** API keys beside the home's own. A key is 256 random bits, so a plain hash of it is as good as a slow one. */
export class Keys {
  constructor(private readonly db: Kysely<Tables>) {}

  async create({ developer_uid, role, ...limits }: Caller & Partial<KeyLimits>): Promise<NewApiKey> {
    const api_key = `slip_${randomBytes(32).toString('base64url')}`;
    const row = {
      key_id: `key_${randomBytes(6).toString('hex')}`,
      developer_uid,
      role,
      created_at: new Date().toISOString(),
      revoked_at: null,
      limits: JSON.stringify(limits),
    };
    const key = fitting(withLimits(row));
    await this.db.transaction().execute(async (trx) => {
      await trx
        .insertInto('keys')
        .values({ ...row, sha256: hashOf(api_key) })
        .execute();
      await routesChanged(trx);
    });
    return { ...key, api_key };
  }

  async list(): Promise<ApiKey[]> {
    return (await this.db.selectFrom('keys').select(PUBLIC).orderBy('created_at').execute()).map(withLimits);
  }

  async get(id: string): Promise<ApiKey | undefined> {
    const row = await this.db.selectFrom('keys').select(PUBLIC).where('key_id', '=', id).executeTakeFirst();
    return row && withLimits(row);
  }

  /** Undefined if there is no such key. */
  limit(id: string, change: Partial<KeyLimits>): Promise<ApiKey | undefined> {
    return this.db.transaction().execute(async (trx) => {
      const key = await new Keys(trx).get(id);
      if (!key) return undefined;
      if (key.revoked_at) throw new Refusal(`${id} is revoked. Make a new key.`);
      const { models, rate, expires_at, may_move } = fitting({ ...key, ...change });
      const limits = JSON.stringify({ models, rate, expires_at, may_move });
      await trx.updateTable('keys').set({ limits }).where('key_id', '=', id).execute();
      await routesChanged(trx);
      return { ...key, ...change };
    });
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
      return new Keys(trx).get(id);
    });
  }
}

function fitting(key: ApiKey): ApiKey {
  const why = whyUnfit(key);
  if (why) throw new Refusal(why);
  return key;
}

export function hashOf(key: string): string {
  return createHash('sha256').update(key).digest('hex');
}
