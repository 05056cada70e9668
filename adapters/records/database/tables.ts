import type { AliasMove } from '../../../domain/inference/alias.js';
import type { BattleRun, Pause } from '../../../domain/arena/api.js';
import type { BattleJudge, PackedOutcomes, Winner } from '../../../domain/arena/outcomes.js';
import type { ResourceRequest } from '../../../domain/capacity/queue.js';
import type { EngineName } from '../../../domain/workload/engines.js';
import type { ApiKey, Caller, KeyLimits } from '../../../domain/access/keys.js';
import type { Follow } from '../../../domain/following/api.js';
import type { ExaminationAnswer } from '../../../domain/safety/examination.js';
import type { JudgedReply, ReplyOutcome } from '../../../domain/safety/record.js';
import type { Signal } from '../../../domain/submission/signals.js';
import type { Stage, Status } from '../../../domain/submission/status.js';
import type { StoredMeasurement } from '../../../domain/measurement/stored.js';
import type { DeletionTables } from '../deletion/tables.js';
import type { EvaluationTables } from '../evaluation/tables.js';
import type { Sleep } from '../../../domain/sleep/state.js';
import type { UsageCounts, UsageKey } from '../../../domain/usage/api.js';
import type { RolloutTables } from '../rollout/tables.js';
import type { UploadTables } from '../upload/tables.js';

/** JSON is stored as text and times as ISO text, which every SQL dialect reads alike. */
type Json = string;

/** PostgreSQL refuses to compare an `integer` column with more than this. */
export const MAX_INTEGER = 2 ** 31 - 1;

export interface SubmissionRow extends Sleep {
  number: number;
  id: string;
  service_name: string;
  model_repo: string;
  version: number;
  developer_uid: string;
  created_at: string;
  request: Json;
  gate: Json;
  engine: EngineName;
  replicas: number;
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
  health_reason: string | null;
  last_used_at: string | null;
  inspected: Json | null;
  artifact_uri: string | null;
  manifest: Json | null;
  stages: Json;
  verification: Json | null;
  latency_check: Json | null;
  engine_start: Json | null;
}

/** A `model` is another submission in use. A `slot` or `processor` may still be waiting in `claims`. */
export type HoldKind = 'job' | 'service' | 'artifact' | 'model' | 'slot' | 'processor';

export interface Hold {
  kind: HoldKind;
  name: string;
  /** A workflow id. A model may also be held by an alias or a pin. */
  holder: string;
  lease: HoldTag;
}

/**
 * What the `lease` column of a hold or a claim holds. It tells one holder's holds on one thing apart, and is a lease (a
 * fencing token) only for a job, a service or a measurement's claim. For a pending submission's claim it is the phase's
 * number, and for a pin it is the pin's owner. It is empty for an artifact, and for any other use of a model.
 */
export type HoldTag = string;

export interface ClaimRow extends Hold, Omit<ResourceRequest, 'needs'> {
  number: number;
  needs: Json;
  requested_at: string;
  granted_at: string | null;
  /** Null unless it has been found to wait. */
  place: number | null;
  waits_for: string | null;
  refusal: string | null;
}

/** Why the cluster is not running all of a job or service that is held. */
export interface ObstacleRow extends Hold {
  stage: Stage;
  waits_for: string;
  since: string;
}

export interface MeasurementRow extends Omit<StoredMeasurement, 'settings' | 'findings'> {
  /** 1 once its clean-up has begun. */
  fenced: number;
  settings: Json;
  findings: Json;
}

export interface ReplyRow extends Pick<JudgedReply, 'position' | 'conversation_id' | 'reply' | 'reason'> {
  submission_id: string;
  /** The scoring's. */
  number: number;
  conversation: Json;
  outcome: ReplyOutcome | null;
  categories: Json;
}

export interface FollowRow extends Caller, Omit<Follow, 'request' | 'last_checkpoint' | 'waiting' | 'missed'> {
  key_id: string | null;
  sealed_token: string | null;
  request: Json;
  last_submission: string | null;
  seen: Json;
  waiting: Json;
}

export interface Tables extends UploadTables, EvaluationTables, DeletionTables, RolloutTables {
  submissions: SubmissionRow;
  labels: { submission_id: string; key: string; value: string };
  events: { cursor: number; submission_id: string; key: string; time: string; body: Json };
  /** What a search looks in. */
  search_texts: { submission_id: string; text: string };
  sent_signals: { request_id: string; submission_id: string; signal: Signal; actor: string; since: string };
  holds: Hold;
  claims: ClaimRow;
  /** When each developer was last served in each queue. */
  turns: { kind: HoldKind; developer_uid: string; turn: number };
  obstacles: ObstacleRow;
  /** The leases under which nothing may run again. */
  revoked: { name: string; lease: string; since: string };
  measurements: MeasurementRow;
  replies: ReplyRow;
  examination_answers: ExaminationAnswer & { sitting: string; position: number; time: string };
  keys: Omit<ApiKey, keyof KeyLimits> & { sha256: string; limits: Json | null };
  usage: UsageKey & UsageCounts & { day: string };
  hub_tokens: { holder: string; sealed: string; since: string };
  /** Those that Slipway held. `asker` is a key's developer_uid, or a run's id. */
  battles: { battle_id: string; model_a: string; model_b: string; asker: string; time: string; winner: Winner | null };
  /** The log that ratings are made from. Parts count only once their batch is here. */
  outcome_batches: {
    number: number;
    batch: string;
    judge: BattleJudge;
    importer: string | null;
    /** An import's `Origin`, unless 0.1.0 stored it. */
    origin: Json | null;
    /** The number of the import that this batch, which is empty, takes back. */
    undoes: number | null;
    parts: number;
    count: number;
    time: string;
  };
  outcome_parts: PackedOutcomes & { batch: string; part: number; time: string };
  battle_runs: Omit<BattleRun, 'models'> & { models: Json };
  /** One row while paused. */
  pause: Pause;
  aliases: { name: string; submission_id: string; split: Json | null };
  alias_moves: Omit<AliasMove, 'split'> & { split: Json | null };
  follows: FollowRow;
  /** One row, which counts the changes that a gateway must see. */
  routing: { version: number };
  /** Each server's last word on the models that are being taken down. */
  gateways: { name: string; version: number; busy: Json; time: string };
  /** Shared things that nobody holds: cached, or marked for deletion. */
  unheld: { kind: HoldKind; name: string; since: string; marked: number };
  /** What the reconciler has paused for. */
  pause_causes: { key: string };
  leftovers: { name: string; since: string };
  /** One-time links into the console. */
  sign_in_links: { sha256: string; expires: string };
  /** The last event that each webhook has been offered. */
  webhook_cursors: { name: string; cursor: number };
  /** How many things of each kind the reconciler has taken back. */
  reclaimed: { kind: string; count: number };
}
