import { createHash } from 'node:crypto';

type Json = string;

export interface DeletionTables {
  /** What keeps a deleted submission's names and idempotency key from being used again. */
  deletions: {
    id: string;
    number: number;
    service_name: string;
    repo_digest: string;
    version: number;
    key_digest: string | null;
    deleted_at: string;
    deleted_by: string;
    /** If it fought battles: its name in them now, and the empty batch that told the log's readers so. */
    stand_in: string | null;
    stand_in_batch: number | null;
    /** Null once the histories are gone. */
    left_in_temporal: Json | null;
  };
  /** What the metrics count of deleted events, and one row for each deletion, so that no cursor is given twice. */
  deleted_events: { cursor: number; key: string; body: Json };
}

export function repoDigestOf(repo: string): string {
  return createHash('sha256').update(repo).digest('hex');
}

export function keyDigestOf(developer_uid: string, idempotency_key: string): string {
  return createHash('sha256')
    .update(JSON.stringify([developer_uid, idempotency_key]))
    .digest('hex');
}
