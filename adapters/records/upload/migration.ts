import type { ColumnDefinitionBuilder, Kysely } from 'kysely';

const required = (column: ColumnDefinitionBuilder): ColumnDefinitionBuilder => column.notNull();

export async function createUploadTables({ schema }: Kysely<unknown>): Promise<void> {
  await schema
    .createTable('uploads')
    .addColumn('id', 'text', (column) => column.primaryKey())
    .addColumn('developer_uid', 'text', required)
    .addColumn('name', 'text', required)
    .addColumn('digest', 'text', required)
    .addColumn('bytes', 'bigint', required)
    .addColumn('complete', 'integer', required)
    .addColumn('used_at', 'text', required)
    .addUniqueConstraint('uploads_content', ['developer_uid', 'digest'])
    .execute();

  await schema
    .createTable('upload_files')
    .addColumn('folder', 'text', (column) => column.primaryKey())
    .addColumn('developer_uid', 'text', required)
    .addColumn('digest', 'text', required)
    .addColumn('size', 'bigint', required)
    .addColumn('hashes', 'text', required)
    .addUniqueConstraint('upload_files_content', ['developer_uid', 'digest'])
    .execute();

  await schema
    .createTable('upload_names')
    .addColumn('upload_id', 'text', required)
    .addColumn('name', 'text', required)
    .addColumn('folder', 'text', required)
    .addPrimaryKeyConstraint('upload_names_key', ['upload_id', 'name'])
    .execute();
  await schema.createIndex('upload_names_folder').on('upload_names').column('folder').execute();

  await schema
    .createTable('upload_uses')
    .addColumn('upload_id', 'text', required)
    .addColumn('submission_id', 'text', (column) => column.notNull().references('submissions.id'))
    .addPrimaryKeyConstraint('upload_uses_key', ['upload_id', 'submission_id'])
    .execute();

  await schema
    .createTable('upload_trash')
    .addColumn('folder', 'text', (column) => column.primaryKey())
    .addColumn('since', 'text', required)
    .addColumn('swept', 'integer', required)
    .execute();
}
