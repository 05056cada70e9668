import { DEFAULT_MIGRATION_TABLE, sql, type Kysely } from 'kysely';
import { MIGRATIONS } from './migrations.js';
import type { Tables } from './tables.js';

export class Schema {
  constructor(private readonly db: Kysely<Tables>) {}

  /** Whether the database has had a migration that this version does not know. */
  async isNewer(): Promise<boolean> {
    const { rows } = await sql<{ name: string }>`select name from ${sql.table(DEFAULT_MIGRATION_TABLE)}`.execute(
      this.db,
    );
    return rows.some(({ name }) => !(name in MIGRATIONS));
  }
}
