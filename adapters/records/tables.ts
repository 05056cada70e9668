import type { ApiKey } from '../../domain/keys.js';
import type { Status } from '../../domain/status.js';

/** JSON is stored as text and times as ISO text, which every SQL dialect reads alike. */
type Json = string;

export interface SubmissionRow {
  number: number;
  id: string;
  service_name: string;
  model_repo: string;
  version: number;
  developer_uid: string;
  created_at: string;
  request: Json;
  gate: Json;
  engine: string;
  idempotency_key: string | null;
  status: Status;
  status_reason: string;
  status_actor: string;
  status_changed_at: string;
  phase: number;
  /** 1 once the phase's clean-up has begun, after which its stages can write and hold nothing more. */
  fenced: number;
  deployment: number;
  health: 'healthy' | 'unhealthy' | null;
  inspected: Json | null;
  artifact_uri: string | null;
  manifest: Json | null;
  stages: Json;
  verification: Json | null;
  latency_check: Json | null;
}

export type HoldKind = 'job' | 'service' | 'artifact';

export interface Hold {
  kind: HoldKind;
  name: string;
  /** A workflow id. */
  holder: string;
  /** Empty for a thing that holders share. */
  lease: string;
}

export interface Tables {
  submissions: SubmissionRow;
  labels: { submission_id: string; key: string; value: string };
  events: { cursor: number; submission_id: string; key: string; time: string; body: Json };
  holds: Hold;
  keys: ApiKey & { sha256: string };
  /** Shared things that nobody holds: cached, or marked for deletion. */
  unheld: { kind: HoldKind; name: string; since: string; marked: number };
}
