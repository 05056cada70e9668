import { modelGroup, modelSize } from './figures.js';
import type { Formatter } from './formatter.js';
import type { GenerationParams } from './generation.js';
import type { Inspection } from './inspection.js';
import type { MemoryNeed } from './needs.js';
import type { LatencyCheckRecord, StageRecord, SubmissionRecord } from './record.js';
import type { Gate, SubmissionState } from './run.js';
import type { Status } from './status.js';
import type { SubmissionRequest } from './submission.js';
import type { Verification } from './verification.js';
import type { Manifest } from './workload.js';

/** What inspection found, and the request's defaults resolved against it. */
export interface Inspected extends Inspection {
  generation_params: GenerationParams;
  formatter: Formatter;
  memory: MemoryNeed;
}

/** Everything that is kept about a submission. Users see it through `recordOf`. */
export interface Submission {
  number: number;
  id: string;
  service_name: string;
  model_repo: string;
  developer_uid: string;
  created_at: string;
  request: SubmissionRequest;
  gate: Gate;
  engine: string;
  status: Status;
  status_reason: string;
  status_actor: string;
  status_changed_at: string;
  phase: number;
  deployment: number;
  health: SubmissionRecord['health'];
  inspected: Inspected | null;
  artifact_uri: string | null;
  manifest: Manifest | null;
  stages: StageRecord[];
  verification: Verification | null;
  latency_check: LatencyCheckRecord | null;
}

export function initialState({ id, model_repo, gate }: Submission): SubmissionState {
  return { submission_id: id, phase: 0, model_repo, gate, status: 'pending', reason: 'Submitted', deaths: [] };
}

const NOT_PROFILED = 'This version does not profile models';
const NOT_SCORED = 'This version does not score models';
const NO_BATTLES = 'It has fought no battles';

export function recordOf(submission: Submission, temporalUrl: string | null): SubmissionRecord {
  const { id, request, inspected, stages, verification } = submission;
  const noQuality = submission.gate.quality_check.enabled
    ? 'It has not been measured yet'
    : 'The setting quality_check is off';
  return {
    submission_id: id,
    developer_uid: submission.developer_uid,
    model_name: request.model_name ?? null,
    display_name: request.model_name ?? id,
    model_repo: submission.model_repo,
    model_group: modelGroup(submission.model_repo),
    ranking_group: 'single',
    labels: request.labels ?? {},
    source: request.model_repo,
    revision: inspected?.source.revision ?? null,
    timestamp: submission.created_at,
    status: submission.status,
    status_reason: submission.status_reason,
    status_actor: submission.status_actor,
    status_changed_at: submission.status_changed_at,
    health: submission.health,
    stage: stages.find((stage) => stage.outcome === null)?.name ?? null,
    deployment: submission.deployment,
    kind: inspected?.model.kind ?? null,
    model_architecture: inspected?.model.architecture ?? null,
    model_num_parameters: inspected?.model.num_parameters ?? null,
    model_size: inspected && modelSize(inspected.model.num_parameters),
    output_labels: inspected?.model.scoring?.labels ?? null,
    engine: submission.engine,
    quantization: inspected?.model.quantization ?? request.quantization,
    artifact_uri: submission.artifact_uri,
    artifact_bytes: inspected?.artifact_bytes ?? null,
    memory_needed: inspected?.memory ?? null,
    gpu_counts: null,
    generation_params: inspected?.generation_params ?? request.generation_params ?? {},
    formatter: inspected?.formatter ?? null,
    reward_model: request.reward_model ?? null,
    manifest: submission.manifest,
    stages,
    tokenizer_check: verification?.tokenizer_check ?? null,
    quality_check: verification?.quality_check ?? null,
    latency_check: submission.latency_check,
    profile: null,
    safety: null,
    family_friendly_judge: null,
    waiting: [],
    evaluate_only: request.evaluate_only ?? false,
    latencies: null,
    throughput_3p7s: null,
    family_friendly_score: null,
    family_friendly_standard_error: null,
    num_battles: 0,
    num_wins: 0,
    win_ratio: null,
    celo_rating: null,
    unmeasured: {
      gpu_counts: 'The local runtime does not count GPUs',
      ...(!verification?.quality_check && { quality_check: verification?.quality_skipped ?? noQuality }),
      ...(!submission.latency_check && { latency_check: 'No round has finished' }),
      latencies: NOT_PROFILED,
      throughput_3p7s: NOT_PROFILED,
      family_friendly_score: NOT_SCORED,
      family_friendly_standard_error: NOT_SCORED,
      win_ratio: NO_BATTLES,
      celo_rating: NO_BATTLES,
    },
    temporal_url: temporalUrl,
  };
}

/** For the stages after `inspect` and `template`, which may rely on what those saved. */
export function saved<Key extends 'inspected' | 'manifest' | 'artifact_uri'>(
  submission: Submission,
  key: Key,
): NonNullable<Submission[Key]> {
  const value = submission[key];
  if (value === null) throw new Error(`The record of ${submission.id} lacks its ${key}`);
  return value;
}

/** Whether its workflow may still have to be started. */
export function neverStarted({ phase, stages }: Submission): boolean {
  return phase === 0 && stages.length === 0;
}
