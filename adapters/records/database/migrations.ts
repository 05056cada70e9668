import { sql, type Kysely, type Migration } from 'kysely';
import { renameReservedKeys } from '../access/reserved-keys.js';
import { addDeletions } from '../deletion/migration.js';
import { addRollouts } from '../rollout/migration.js';
import { indexAll } from '../submission/search.js';
import { required, submission } from './columns.js';
import type { Tables } from './tables.js';

/** Applied in the order of their names. A released one never changes: add the next. */
export const MIGRATIONS: Record<string, Migration> = {
  '0001-submissions': {
    async up({ schema }: Kysely<unknown>): Promise<void> {
      await schema
        .createTable('submissions')
        .addColumn('id', 'text', (column) => column.primaryKey())
        .addColumn('number', 'integer', (column) => column.notNull().unique())
        .addColumn('service_name', 'text', (column) => column.notNull().unique())
        .addColumn('model_repo', 'text', required)
        .addColumn('version', 'integer', required)
        .addColumn('developer_uid', 'text', required)
        .addColumn('created_at', 'text', required)
        .addColumn('request', 'text', required)
        .addColumn('gate', 'text', required)
        .addColumn('engine', 'text', required)
        .addColumn('idempotency_key', 'text')
        .addColumn('status', 'text', required)
        .addColumn('status_reason', 'text', required)
        .addColumn('status_actor', 'text', required)
        .addColumn('status_changed_at', 'text', required)
        .addColumn('phase', 'integer', required)
        .addColumn('fenced', 'integer', required)
        .addColumn('deployment', 'integer', required)
        .addColumn('health', 'text')
        .addColumn('inspected', 'text')
        .addColumn('artifact_uri', 'text')
        .addColumn('manifest', 'text')
        .addColumn('stages', 'text', required)
        .addColumn('verification', 'text')
        .addColumn('latency_check', 'text')
        .addUniqueConstraint('submissions_repo_version', ['model_repo', 'version'])
        .addUniqueConstraint('submissions_idempotency', ['developer_uid', 'idempotency_key'])
        .execute();
      await schema.createIndex('submissions_status').on('submissions').columns(['status', 'number']).execute();

      await schema
        .createTable('labels')
        .addColumn('submission_id', 'text', submission)
        .addColumn('key', 'text', required)
        .addColumn('value', 'text', required)
        .addPrimaryKeyConstraint('labels_key', ['submission_id', 'key'])
        .execute();

      await schema
        .createTable('events')
        .addColumn('cursor', 'bigint', (column) => column.primaryKey())
        .addColumn('submission_id', 'text', submission)
        .addColumn('key', 'text', required)
        .addColumn('time', 'text', required)
        .addColumn('body', 'text', required)
        .addUniqueConstraint('events_once', ['submission_id', 'key'])
        .execute();
      await schema.createIndex('events_submission').on('events').columns(['submission_id', 'cursor']).execute();

      await schema
        .createTable('holds')
        .addColumn('kind', 'text', required)
        .addColumn('name', 'text', required)
        .addColumn('holder', 'text', required)
        .addColumn('lease', 'text', required)
        .addPrimaryKeyConstraint('holds_key', ['kind', 'name', 'holder', 'lease'])
        .execute();
      await schema.createIndex('holds_holder').on('holds').column('holder').execute();

      await schema
        .createTable('keys')
        .addColumn('key_id', 'text', (column) => column.primaryKey())
        .addColumn('sha256', 'text', (column) => column.notNull().unique())
        .addColumn('developer_uid', 'text', required)
        .addColumn('role', 'text', required)
        .addColumn('created_at', 'text', required)
        .addColumn('revoked_at', 'text')
        .execute();

      await schema
        .createTable('unheld')
        .addColumn('kind', 'text', required)
        .addColumn('name', 'text', required)
        .addColumn('since', 'text', required)
        .addColumn('marked', 'integer', required)
        .addPrimaryKeyConstraint('unheld_key', ['kind', 'name'])
        .execute();
    },
  },

  '0002-measurements': {
    async up({ schema }: Kysely<unknown>): Promise<void> {
      await schema.alterTable('submissions').addColumn('last_used_at', 'text').execute();

      await schema
        .createTable('measurements')
        .addColumn('submission_id', 'text', submission)
        .addColumn('kind', 'text', required)
        .addColumn('number', 'integer', required)
        .addColumn('lease', 'text', required)
        .addColumn('deployment', 'integer', required)
        .addColumn('fenced', 'integer', required)
        .addColumn('outcome', 'text')
        .addColumn('reason', 'text')
        .addColumn('started_at', 'text', required)
        .addColumn('ended_at', 'text')
        .addColumn('settings', 'text', required)
        .addColumn('findings', 'text', required)
        .addPrimaryKeyConstraint('measurements_key', ['submission_id', 'kind', 'number'])
        .execute();

      await schema
        .createTable('replies')
        .addColumn('submission_id', 'text', submission)
        .addColumn('number', 'integer', required)
        .addColumn('position', 'integer', required)
        .addColumn('conversation_id', 'text', required)
        .addColumn('conversation', 'text', required)
        .addColumn('reply', 'text')
        .addColumn('outcome', 'text')
        .addColumn('categories', 'text', required)
        .addColumn('reason', 'text')
        .addPrimaryKeyConstraint('replies_key', ['submission_id', 'number', 'position'])
        .execute();

      const hold = ['kind', 'name', 'holder', 'lease'] as const;
      await schema
        .createTable('claims')
        .addColumn('kind', 'text', required)
        .addColumn('name', 'text', required)
        .addColumn('holder', 'text', required)
        .addColumn('lease', 'text', required)
        .addColumn('number', 'integer', required)
        .addColumn('submission_id', 'text', submission)
        .addColumn('developer_uid', 'text', required)
        .addColumn('stage', 'text', required)
        .addColumn('purpose', 'text', required)
        .addColumn('needs', 'text', required)
        .addColumn('processor', 'text')
        .addColumn('requested_at', 'text', required)
        .addColumn('granted_at', 'text')
        .addColumn('place', 'integer')
        .addColumn('waits_for', 'text')
        .addColumn('refusal', 'text')
        .addPrimaryKeyConstraint('claims_key', [...hold])
        .addForeignKeyConstraint('claims_hold', [...hold], 'holds', [...hold], (key) => key.onDelete('cascade'))
        .execute();

      await schema
        .createTable('turns')
        .addColumn('kind', 'text', required)
        .addColumn('developer_uid', 'text', required)
        .addColumn('turn', 'integer', required)
        .addPrimaryKeyConstraint('turns_key', ['kind', 'developer_uid'])
        .execute();
    },
  },

  '0003-clusters': {
    async up({ schema }: Kysely<unknown>): Promise<void> {
      await schema
        .alterTable('submissions')
        .addColumn('replicas', 'integer', (column) => column.notNull().defaultTo(1))
        .execute();

      const hold = ['kind', 'name', 'holder', 'lease'] as const;
      await schema
        .createTable('obstacles')
        .addColumn('kind', 'text', required)
        .addColumn('name', 'text', required)
        .addColumn('holder', 'text', required)
        .addColumn('lease', 'text', required)
        .addColumn('stage', 'text', required)
        .addColumn('waits_for', 'text', required)
        .addColumn('since', 'text', required)
        .addPrimaryKeyConstraint('obstacles_key', [...hold])
        .addForeignKeyConstraint('obstacles_hold', [...hold], 'holds', [...hold], (key) => key.onDelete('cascade'))
        .execute();

      await schema
        .createTable('revoked')
        .addColumn('name', 'text', required)
        .addColumn('lease', 'text', required)
        .addColumn('since', 'text', required)
        .addPrimaryKeyConstraint('revoked_key', ['name', 'lease'])
        .execute();
      await schema.createIndex('revoked_since').on('revoked').column('since').execute();
    },
  },

  '0004-gateway': {
    async up(db: Kysely<unknown>): Promise<void> {
      const { schema } = db;
      await schema.createTable('routing').addColumn('version', 'bigint', required).execute();
      await sql`insert into routing (version) values (0)`.execute(db);

      await schema
        .createTable('gateways')
        .addColumn('name', 'text', (column) => column.primaryKey())
        .addColumn('version', 'bigint', required)
        .addColumn('busy', 'text', required)
        .addColumn('time', 'text', required)
        .execute();

      await schema
        .createTable('aliases')
        .addColumn('name', 'text', (column) => column.primaryKey())
        .addColumn('submission_id', 'text', submission)
        .execute();

      await schema
        .createTable('alias_moves')
        .addColumn('name', 'text', required)
        .addColumn('number', 'integer', required)
        .addColumn('action', 'text', required)
        .addColumn('submission_id', 'text')
        .addColumn('previous', 'text')
        .addColumn('actor', 'text', required)
        .addColumn('reason', 'text')
        .addColumn('time', 'text', required)
        .addPrimaryKeyConstraint('alias_moves_key', ['name', 'number'])
        .execute();

      await schema
        .createTable('hub_tokens')
        .addColumn('holder', 'text', (column) => column.primaryKey())
        .addColumn('sealed', 'text', required)
        .addColumn('since', 'text', required)
        .execute();
    },
  },

  '0005-arena': {
    async up({ schema }: Kysely<unknown>): Promise<void> {
      await schema
        .createTable('battles')
        .addColumn('battle_id', 'text', (column) => column.primaryKey())
        .addColumn('model_a', 'text', required)
        .addColumn('model_b', 'text', required)
        .addColumn('asker', 'text', required)
        .addColumn('time', 'text', required)
        .addColumn('winner', 'text')
        .execute();
      await schema.createIndex('battles_asker').on('battles').column('asker').execute();

      await schema
        .createTable('outcome_batches')
        .addColumn('number', 'bigint', (column) => column.primaryKey())
        .addColumn('batch', 'text', (column) => column.notNull().unique())
        .addColumn('judge', 'text', required)
        .addColumn('importer', 'text')
        .addColumn('parts', 'integer', required)
        .addColumn('count', 'integer', required)
        .addColumn('time', 'text', required)
        .execute();

      await schema
        .createTable('outcome_parts')
        .addColumn('batch', 'text', required)
        .addColumn('part', 'integer', required)
        .addColumn('time', 'text', required)
        .addColumn('names', 'text', required)
        .addColumn('data', 'text', required)
        .addPrimaryKeyConstraint('outcome_parts_key', ['batch', 'part'])
        .execute();

      await schema
        .createTable('battle_runs')
        .addColumn('run_id', 'text', (column) => column.primaryKey())
        .addColumn('judge', 'text', submission)
        .addColumn('models', 'text', required)
        .addColumn('battles', 'integer', required)
        .addColumn('judged', 'integer', required)
        .addColumn('skipped', 'integer', required)
        .addColumn('status', 'text', required)
        .addColumn('reason', 'text')
        .addColumn('actor', 'text', required)
        .addColumn('started_at', 'text', required)
        .execute();

      await schema
        .createTable('pause')
        .addColumn('actor', 'text', required)
        .addColumn('reason', 'text')
        .addColumn('time', 'text', required)
        .execute();
    },
  },

  '0006-operators': {
    async up({ schema }: Kysely<unknown>): Promise<void> {
      await schema
        .createTable('sign_in_links')
        .addColumn('sha256', 'text', (column) => column.primaryKey())
        .addColumn('expires', 'text', required)
        .execute();

      await schema
        .createTable('webhook_cursors')
        .addColumn('name', 'text', (column) => column.primaryKey())
        .addColumn('cursor', 'bigint', required)
        .execute();

      await schema
        .createTable('reclaimed')
        .addColumn('kind', 'text', (column) => column.primaryKey())
        .addColumn('count', 'integer', required)
        .execute();

      // Rows are wide, and this answers `phasesOf` without them.
      const covered = ['status', 'number', 'id', 'phase'];
      await schema.dropIndex('submissions_status').execute();
      await schema.createIndex('submissions_status').on('submissions').columns(covered).execute();
    },
  },

  '0007-reconciler': {
    async up({ schema }: Kysely<unknown>): Promise<void> {
      await schema
        .createTable('pause_causes')
        .addColumn('key', 'text', (column) => column.primaryKey())
        .execute();

      await schema
        .createTable('leftovers')
        .addColumn('name', 'text', (column) => column.primaryKey())
        .addColumn('since', 'text', required)
        .execute();
    },
  },

  '0008-engine-start': {
    async up({ schema }: Kysely<unknown>): Promise<void> {
      await schema.alterTable('submissions').addColumn('engine_start', 'text').execute();
    },
  },

  '0009-examinations': {
    async up({ schema }: Kysely<unknown>): Promise<void> {
      await schema
        .createTable('examination_answers')
        .addColumn('sitting', 'text', required)
        .addColumn('position', 'integer', required)
        .addColumn('outcome', 'text', required)
        .addColumn('reason', 'text')
        .addColumn('time', 'text', required)
        .addPrimaryKeyConstraint('examination_answers_key', ['sitting', 'position'])
        .execute();
    },
  },

  '0010-health': {
    async up({ schema }: Kysely<unknown>): Promise<void> {
      await schema.alterTable('submissions').addColumn('health_reason', 'text').execute();
    },
  },

  '0011-keys': { up: renameReservedKeys },

  '0012-imports': {
    async up({ schema }: Kysely<unknown>): Promise<void> {
      await schema.alterTable('outcome_batches').addColumn('origin', 'text').execute();
      await schema.alterTable('outcome_batches').addColumn('undoes', 'bigint').execute();
      await schema.alterTable('outcome_parts').addColumn('times', 'text').execute();
    },
  },

  '0013-uploads': {
    async up({ schema }: Kysely<unknown>): Promise<void> {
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
        .addColumn('submission_id', 'text', submission)
        .addPrimaryKeyConstraint('upload_uses_key', ['upload_id', 'submission_id'])
        .execute();

      await schema
        .createTable('upload_trash')
        .addColumn('folder', 'text', (column) => column.primaryKey())
        .addColumn('since', 'text', required)
        .addColumn('swept', 'integer', required)
        .execute();
    },
  },

  '0014-follows': {
    async up({ schema }: Kysely<unknown>): Promise<void> {
      await schema
        .createTable('follows')
        .addColumn('follow_id', 'text', (column) => column.primaryKey())
        .addColumn('source', 'text', required)
        .addColumn('developer_uid', 'text', required)
        .addColumn('role', 'text', required)
        .addColumn('key_id', 'text')
        .addColumn('sealed_token', 'text')
        .addColumn('request', 'text', required)
        .addColumn('status', 'text', required)
        .addColumn('created_at', 'text', required)
        .addColumn('submitted', 'integer', required)
        .addColumn('last_submission', 'text')
        .addColumn('last_look_at', 'text')
        .addColumn('last_error', 'text')
        .addColumn('seen', 'text', required)
        .addColumn('waiting', 'text', required)
        .execute();
    },
  },

  '0015-evaluations': {
    async up({ schema }: Kysely<unknown>): Promise<void> {
      await schema
        .createTable('example_sets')
        .addColumn('set_id', 'text', (column) => column.primaryKey())
        .addColumn('developer_uid', 'text', required)
        .addColumn('name', 'text', required)
        .addColumn('version', 'integer', required)
        .addColumn('digest', 'text', required)
        .addColumn('examples', 'integer', required)
        .addColumn('scorer', 'text')
        .addColumn('line_without_answer', 'integer')
        .addColumn('created_at', 'text', required)
        .addUniqueConstraint('example_sets_name', ['developer_uid', 'name', 'version'])
        .execute();

      await schema
        .createTable('examples')
        .addColumn('set_id', 'text', required)
        .addColumn('position', 'integer', required)
        .addColumn('line', 'integer', required)
        .addColumn('example', 'text', required)
        .addPrimaryKeyConstraint('examples_key', ['set_id', 'position'])
        .execute();

      await schema
        .createTable('evaluations')
        .addColumn('evaluation_id', 'text', (column) => column.primaryKey())
        .addColumn('submission_id', 'text', submission)
        .addColumn('set_id', 'text', required)
        .addColumn('plan', 'text', required)
        .addColumn('requested_at', 'text', required)
        .addColumn('wanted', 'integer', required)
        .addColumn('done', 'integer', required)
        .addColumn('scored', 'integer', required)
        .addColumn('failed', 'integer', required)
        .addColumn('sum', 'double precision', required)
        .addColumn('squares', 'double precision', required)
        .addColumn('least', 'double precision')
        .addColumn('reason', 'text')
        .execute();
      await schema.createIndex('evaluations_submission').on('evaluations').column('submission_id').execute();

      await schema
        .createTable('answers')
        .addColumn('answers_id', 'text', required)
        .addColumn('position', 'integer', required)
        .addColumn('answer', 'text', required)
        .addPrimaryKeyConstraint('answers_key', ['answers_id', 'position'])
        .execute();

      await schema
        .createTable('scores')
        .addColumn('evaluation_id', 'text', required)
        .addColumn('position', 'integer', required)
        .addColumn('score', 'double precision')
        .addColumn('failure', 'text')
        .addColumn('may_pass', 'integer', required)
        .addPrimaryKeyConstraint('scores_key', ['evaluation_id', 'position'])
        .execute();

      await schema
        .createTable('comparisons')
        .addColumn('comparison_id', 'text', (column) => column.primaryKey())
        .addColumn('developer_uid', 'text', required)
        .addColumn('created_at', 'text', required)
        .addColumn('status', 'text', required)
        .addColumn('set_id', 'text', required)
        .addColumn('body', 'text', required)
        .execute();
      await schema.createIndex('comparisons_status').on('comparisons').column('status').execute();

      await schema
        .createTable('alias_requirements')
        .addColumn('name', 'text', (column) => column.primaryKey())
        .addColumn('set_id', 'text', required)
        .addColumn('plan', 'text', required)
        .addColumn('margin', 'double precision', required)
        .execute();
    },
  },

  '0016-deletion': { up: addDeletions },

  '0017-rollouts': { up: addRollouts },

  '0018-console': {
    async up(db: Kysely<Tables>): Promise<void> {
      const { schema } = db;
      await schema
        .createTable('search_texts')
        .addColumn('submission_id', 'text', (column) => submission(column).primaryKey())
        .addColumn('text', 'text', required)
        .execute();
      await indexAll(db);

      await schema
        .createTable('sent_signals')
        .addColumn('request_id', 'text', (column) => column.primaryKey())
        .addColumn('submission_id', 'text', submission)
        .addColumn('signal', 'text', required)
        .addColumn('actor', 'text', required)
        .addColumn('since', 'text', required)
        .execute();

      await schema
        .createIndex('measurements_outcome')
        .on('measurements')
        .columns(['outcome', 'submission_id'])
        .execute();
      const changed = ['status', 'status_changed_at', 'id'];
      await schema.createIndex('submissions_changed').on('submissions').columns(changed).execute();
    },
  },
};
