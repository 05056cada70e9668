import { Kysely, sql } from 'kysely';
import { postgresDialect } from '../../adapters/records/database/postgres.js';
import { sqliteDialect } from '../../adapters/records/database/sqlite.js';
import { isDatabaseUrl } from '../../domain/settings/database-url.js';

/** Every row of every table that the schema has, so that a table which is added later is looked at too. */
export async function everyRow(database: string) {
  const db = new Kysely({ dialect: isDatabaseUrl(database) ? postgresDialect(database, {}) : sqliteDialect(database) });
  try {
    const tables: Record<string, unknown[]> = {};
    for (const { name } of await db.introspection.getTables())
      tables[name] = (await sql`select * from ${sql.table(name)}`.execute(db)).rows;
    return tables;
  } finally {
    await db.destroy();
  }
}

export async function tablesMentioning(database: string, ...texts: string[]) {
  return Object.entries(await everyRow(database))
    .filter(([, rows]) => texts.some((text) => JSON.stringify(rows).includes(text)))
    .map(([name]) => name)
    .sort();
}
