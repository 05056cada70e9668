import type { Kysely } from 'kysely';
import type { Caller } from '../../../domain/access/keys.js';
import type { Tables } from '../database/tables.js';

/** Call it in each transaction that changes what `Routes.read` gives. */
export async function routesChanged(trx: Kysely<Tables>): Promise<void> {
  await trx
    .updateTable('routing')
    .set((row) => ({ version: row('version', '+', 1) }))
    .execute();
}

export interface RouteTable {
  /** The deployed. `fenced` is 1 for one that is being taken down. */
  models: { id: string; phase: number; fenced: number; replicas: number; lease: string }[];
  aliases: Tables['aliases'][];
  keys: (Caller & { sha256: string })[];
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
      .selectFrom('submissions')
      .innerJoin('holds', (join) => join.onRef('holds.name', '=', 'service_name').on('holds.kind', '=', 'service'))
      .select(['id', 'phase', 'fenced', 'replicas', 'holds.lease'])
      .where('status', '=', 'deployed')
      .orderBy('number')
      .execute();
    // After the models, so that no alias still leads to one that was taken down once it had moved on.
    const aliases = await this.db.selectFrom('aliases').selectAll().orderBy('name').execute();
    const keys = this.db.selectFrom('keys').select(['sha256', 'developer_uid', 'role']);
    return { models, aliases, keys: await keys.where('revoked_at', 'is', null).execute() };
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
