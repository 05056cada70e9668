import type { Kysely } from 'kysely';
import { required, submission } from '../database/columns.js';

/** With sleeping, feedback and usage, which came with them. */
export async function addRollouts({ schema }: Kysely<unknown>): Promise<void> {
  for (const column of ['sleep', 'sleep_reason', 'sleep_changed_at'])
    await schema.alterTable('submissions').addColumn(column, 'text').execute();
  // Rows are wide, and this answers `phasesOf` and `open` without them.
  const covered = ['status', 'number', 'id', 'phase', 'sleep', 'health', 'service_name', 'engine'];
  await schema.dropIndex('submissions_status').execute();
  await schema.createIndex('submissions_status').on('submissions').columns(covered).execute();
  for (const table of ['aliases', 'alias_moves']) await schema.alterTable(table).addColumn('split', 'text').execute();
  await schema.alterTable('keys').addColumn('limits', 'text').execute();

  await schema
    .createTable('rollouts')
    .addColumn('rollout_id', 'text', (column) => column.primaryKey())
    .addColumn('number', 'integer', (column) => column.notNull().unique())
    .addColumn('alias', 'text', required)
    .addColumn('status', 'text', required)
    .addColumn('body', 'text', required)
    .execute();
  await schema.createIndex('rollouts_status').on('rollouts').column('status').execute();

  await schema
    .createTable('rollout_tallies')
    .addColumn('rollout_id', 'text', required)
    .addColumn('step', 'integer', required)
    .addColumn('submission_id', 'text', required)
    .addColumn('user_group', 'integer', required)
    .addColumn('failed', 'bigint', required)
    .addColumn('answered', 'bigint', required)
    .addColumn('sum', 'double precision', required)
    .addColumn('squares', 'double precision', required)
    .addColumn('paced_sum', 'double precision', required)
    .addColumn('paced_squares', 'double precision', required)
    .addPrimaryKeyConstraint('rollout_tallies_key', ['rollout_id', 'step', 'submission_id', 'user_group'])
    .execute();

  await schema
    .createTable('feedback')
    .addColumn('response_id', 'text', (column) => column.primaryKey())
    .addColumn('submission_id', 'text', submission)
    .addColumn('score', 'double precision', required)
    .execute();
  await schema.createIndex('feedback_model').on('feedback').column('submission_id').execute();

  await schema
    .createTable('feedback_sums')
    .addColumn('submission_id', 'text', submission)
    .addColumn('rollout', 'integer', required)
    .addColumn('user_group', 'integer', required)
    .addColumn('count', 'integer', required)
    .addColumn('sum', 'double precision', required)
    .addColumn('squares', 'double precision', required)
    .addPrimaryKeyConstraint('feedback_sums_key', ['submission_id', 'rollout', 'user_group'])
    .execute();

  await schema
    .createTable('usage')
    .addColumn('day', 'text', required)
    .addColumn('key_id', 'text', required)
    .addColumn('developer_uid', 'text', required)
    .addColumn('alias', 'text', required)
    .addColumn('submission_id', 'text', required)
    .addColumn('requests', 'bigint', required)
    .addColumn('failed', 'bigint', required)
    .addColumn('input_tokens', 'bigint', required)
    .addColumn('output_tokens', 'bigint', required)
    .addPrimaryKeyConstraint('usage_key', ['day', 'key_id', 'alias', 'submission_id'])
    .execute();
}
