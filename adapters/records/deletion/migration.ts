import type { Kysely } from 'kysely';
import { required } from '../database/columns.js';

export async function addDeletions({ schema }: Kysely<unknown>): Promise<void> {
  await schema
    .createTable('deletions')
    .addColumn('id', 'text', (column) => column.primaryKey())
    .addColumn('number', 'integer', (column) => column.notNull().unique())
    .addColumn('service_name', 'text', (column) => column.notNull().unique())
    .addColumn('repo_digest', 'text', required)
    .addColumn('version', 'integer', required)
    .addColumn('key_digest', 'text', (column) => column.unique())
    .addColumn('deleted_at', 'text', required)
    .addColumn('deleted_by', 'text', required)
    .addColumn('stand_in', 'text')
    .addColumn('stand_in_batch', 'bigint', (column) => column.unique())
    .addColumn('left_in_temporal', 'text')
    .addUniqueConstraint('deletions_repo_version', ['repo_digest', 'version'])
    .execute();
  await schema.createIndex('deletions_left').on('deletions').column('left_in_temporal').execute();

  await schema
    .createTable('deleted_events')
    .addColumn('cursor', 'bigint', (column) => column.primaryKey())
    .addColumn('key', 'text', required)
    .addColumn('body', 'text', required)
    .execute();
}
