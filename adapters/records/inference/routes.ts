import type { Kysely } from 'kysely';
import type { KeyHolder } from '../../../domain/access/keys.js';
import type { Target } from '../../../domain/inference/alias.js';
import type { StoredRollout } from '../../../domain/rollout/stored.js';
import type { SleepState } from '../../../domain/sleep/state.js';
import { withLimits } from '../access/limits.js';
import { openRollouts } from '../rollout/rows.js';
import type { Tables } from '../database/tables.js';

/** Call it in each transaction that changes what `Routes.read` gives. */
export async function routesChanged(trx: Kysely<Tables>): Promise<void> {
  await trx
    .updateTable('routing')
    .set((row) => ({ version: row('version', '+', 1) }))
    .execute();
}

export interface RouteTable {
  /** The deployed that have an engine. `fenced` is 1 for one that is being taken down. */
  models: { id: string; phase: number; fenced: number; sleep: SleepState | null; replicas: number; lease: string }[];
  aliases: { name: string; submission_id: string; split: Target[] | null }[];
  rollouts: StoredRollout[];
  keys: (KeyHolder & { sha256: string })[];
}

export interface GatewayReport {
  name: string;
  /** Of the routes that it follows. */
  version: number;
  /** The models that are being taken down, and that it still has requests for. */
  busy: string[];
  time: string;
}

/** What the gateways follow, and what they say back. */
export class Routes {
  constructor(private readonly db: Kysely<Tables>) {}

  async version(): Promise<number> {
    return (await this.db.selectFrom('routing').select('version').executeTakeFirstOrThrow()).version;
  }

  async read(): Promise<RouteTable> {
    const models = await this.db
      .selectFrom('holds')
      .innerJoin('submissions', 'service_name', 'holds.name')
      .select(['id', 'phase', 'fenced', 'sleep', 'replicas', 'holds.lease'])
      .where('holds.kind', '=', 'service')
      .where('status', '=', 'deployed')
      .where((row) => row('sleep', 'is', null).or('sleep', '=', 'falling'))
      .orderBy('number')
      .execute();
    // Before the aliases, so that a promotion never sends traffic back to the incumbent.
    const rollouts = await openRollouts(this.db);
    // After the models, so that no alias still leads to one that was taken down once it had moved on.
    const aliases = await this.db.selectFrom('aliases').selectAll().orderBy('name').execute();
    const keys = this.db.selectFrom('keys').select(['sha256', 'key_id', 'developer_uid', 'role', 'limits']);
    return {
      models,
      rollouts,
      aliases: aliases.map((alias) => ({ ...alias, split: JSON.parse(alias.split ?? 'null') as Target[] | null })),
      keys: (await keys.where('revoked_at', 'is', null).execute()).map(withLimits),
    };
  }

  async report({ busy, ...report }: Omit<GatewayReport, 'time'>): Promise<void> {
    const row = { ...report, busy: JSON.stringify(busy), time: new Date().toISOString() };
    await this.db.transaction().execute((trx) =>
      trx
        .insertInto('gateways')
        .values(row)
        .onConflict((conflict) => conflict.column('name').doUpdateSet(row))
        .execute(),
    );
  }

  async reports(): Promise<GatewayReport[]> {
    const rows = await this.db.selectFrom('gateways').selectAll().execute();
    return rows.map((row) => ({ ...row, busy: JSON.parse(row.busy) as string[] }));
  }

  /** One that is alive after all reports again when it sees that. */
  forget(name: string): Promise<void> {
    return this.db.transaction().execute(async (trx) => {
      await trx.deleteFrom('gateways').where('name', '=', name).execute();
      await routesChanged(trx);
    });
  }
}
