import { baseModelOf } from '../checkpoint/adapter/base-model.js';
import { UNRATED, type Rated } from '../arena/rating/ratings.js';
import type { QuantizationTrial } from '../evaluation/api.js';
import { evaluationsBySet, type Evaluation } from '../evaluation/stored.js';
import type { EngineName } from '../workload/engines.js';
import { modelGroup, modelSize } from '../support/figures.js';
import type { Formatter } from '../inference/formatter.js';
import type { GenerationParams } from '../inference/generation.js';
import { lengthsOf, type Lengths } from '../inference/lengths.js';
import { outputLabelsOf, type Inspection } from '../checkpoint/inspection.js';
import { leavesOut, type Measurement } from '../measurement/kinds.js';
import type { MemoryNeed } from '../capacity/memory-need.js';
import { quantizationOf } from '../artifact/quantization.js';
import type { LatencyCheckRecord, StageRecord, SubmissionRecord, Waiting } from './record.js';
import type { RewardScore } from '../inference/reward.js';
import { isInternal } from './gate.js';
import type { Gate, SubmissionState } from './run.js';
import type { ServedByStart } from '../workload/served-by.js';
import { sleepRecordOf, type Sleep } from '../sleep/state.js';
import { isOpen, type Status } from './status.js';
import { endedStages, givingWay, measuredFields, type StoredMeasurement } from '../measurement/stored.js';
import { withChoice } from './chosen-models.js';
import type { SubmissionRequest } from './request.js';
import type { Verification } from '../checkpoint/verification.js';
import type { Manifest } from '../workload/spec.js';

/** What inspection found, and the request's defaults resolved against it. */
export interface Inspected extends Inspection {
  engine: EngineName;
  generation_params: GenerationParams;
  /** Read it with `lengthsOf`. */
  lengths?: Lengths;
  /** The stopping words that the submission gave, without the default. Absent if it was stored by 0.1.0. */
  chosen_stops?: string[];
  quantization_trials?: QuantizationTrial[];
  formatter: Formatter;
  reward_score?: RewardScore;
  /** Requests that one replica works on at once. */
  slots: number;
  memory: MemoryNeed;
}

/** Everything that is kept about a submission. Users see it through `recordOf`. */
export interface Submission extends Sleep {
  number: number;
  id: string;
  service_name: string;
  model_repo: string;
  developer_uid: string;
  created_at: string;
  request: SubmissionRequest;
  gate: Gate;
  engine: EngineName;
  /** How many it has while deployed. */
  replicas: number;
  status: Status;
  status_reason: string;
  status_actor: string;
  status_changed_at: string;
  phase: number;
  deployment: number;
  health: SubmissionRecord['health'];
  health_reason: string | null;
  /** Its last request, or the end of another's use of it, in this deployment. */
  last_used_at: string | null;
  inspected: Inspected | null;
  artifact_uri: string | null;
  manifest: Manifest | null;
  stages: StageRecord[];
  verification: Verification | null;
  latency_check: LatencyCheckRecord | null;
  engine_start: ServedByStart | null;
}

/** What the record shows beside the submission itself. */
export interface RecordExtras {
  measurements: StoredMeasurement[];
  evaluations?: Evaluation[];
  rated: Omit<Rated, 'name'> | undefined;
  waiting: Waiting[];
  aliases: string[];
  feedback?: SubmissionRecord['feedback'];
  sent_signals?: SubmissionRecord['sent_signals'];
  pinned: boolean;
  used_by: string[];
  temporal_url: string | null;
}

export function initialState(submission: Submission): SubmissionState {
  const { id, model_repo, gate, request, phase, status, status_reason: reason } = submission;
  const stands = { phase, status, reason, ...(!neverStarted(submission) && { recovering: true }) };
  return { submission_id: id, model_repo, gate, ...stands, deaths: [], evaluate_only: request.evaluate_only };
}

/** For a deployed model that is seen to have no engine, until its repair says more. */
export const NO_ENGINE = { health: 'unhealthy', health_reason: 'Its engine is not running.' } as const;

const NO_BATTLES = 'People have voted on none of its battles';

export function recordOf(
  submission: Submission,
  { measurements, evaluations = [], rated = UNRATED, feedback = null, sent_signals = [], ...extras }: RecordExtras,
): SubmissionRecord {
  const { id, request, inspected, stages, verification } = submission;
  const { model_repo: source, labels = {} } = withChoice(submission);
  // A verification that has ended says why it has no figure, unless 0.1.0 made it.
  const unverified =
    verification && ['deployed', 'inactive'].includes(submission.status)
      ? 'It was deployed by 0.1.0. A redeploy runs this check and, under 8 bits, the quality check'
      : 'It has not been run';
  const noQuality = submission.gate.quality_check.enabled
    ? 'It has not been measured yet'
    : 'The setting quality_check is off';
  const noLatency = isInternal(submission.gate)
    ? `A ${submission.gate.judge ? 'judge' : 'trial'} has no latency to keep to`
    : 'No round has finished';
  const { unmeasured, ...measured } = measuredFields(measurements, inspected, (kind) =>
    whyNeverMeasured(submission, kind),
  );
  return {
    submission_id: id,
    developer_uid: submission.developer_uid,
    model_name: request.model_name ?? null,
    display_name: request.model_name ?? id,
    model_repo: submission.model_repo,
    model_group: modelGroup(submission.model_repo),
    ranking_group: 'single',
    labels,
    source,
    request,
    revision: inspected?.source.revision ?? null,
    base_model: baseModelOf(inspected?.source),
    timestamp: submission.created_at,
    status: submission.status,
    status_reason: submission.status_reason,
    status_actor: submission.status_actor,
    status_changed_at: submission.status_changed_at,
    phase: submission.phase,
    sent_signals: isOpen(submission.status) ? sent_signals : [],
    health: submission.health,
    health_reason: submission.health_reason,
    sleep: sleepRecordOf(submission),
    last_used_at: submission.last_used_at,
    stage: stages.find((stage) => stage.outcome === null)?.name ?? null,
    deployment: submission.deployment,
    kind: inspected?.model.kind ?? null,
    model_architecture: inspected?.model.architecture ?? null,
    model_num_parameters: inspected?.model.num_parameters ?? null,
    model_size: inspected && modelSize(inspected.model.num_parameters),
    output_labels: inspected ? outputLabelsOf(inspected.model) : null,
    engine: submission.engine,
    served_by: submission.engine_start?.served_by ?? null,
    hardware: submission.gate.hardware.name,
    replicas: submission.replicas,
    quantization: inspected?.model.quantization ?? request.quantization ?? quantizationOf(submission),
    quantization_trials: inspected?.quantization_trials ?? null,
    evaluations: evaluationsBySet(evaluations, submission.developer_uid),
    artifact_uri: submission.artifact_uri,
    artifact_bytes: inspected?.artifact_bytes ?? null,
    memory_needed: inspected?.memory ?? null,
    generation_params: inspected?.generation_params ?? request.generation_params ?? {},
    lengths: inspected ? lengthsOf(inspected) : null,
    formatter: inspected?.formatter ?? null,
    reward_model: submission.gate.reward_model ?? request.reward_model ?? null,
    reward_score: request.reward_score ?? null,
    manifest: submission.manifest,
    stages: [...stages, ...endedStages(measurements)].sort((a, b) => a.deployment - b.deployment),
    tokenizer_check: verification?.tokenizer_check ?? null,
    coherence_check: verification?.coherence_check ?? null,
    turn_check: verification?.turn_check ?? null,
    quality_check: verification?.quality_check ?? null,
    latency_check: submission.latency_check,
    evaluate_only: request.evaluate_only ?? false,
    ...measured,
    num_battles: rated.num_battles,
    num_wins: rated.num_wins,
    num_errors: rated.num_errors,
    win_ratio: rated.win_ratio,
    celo_rating: rated.celo_rating,
    celo_interval: rated.interval,
    celo_group: rated.group,
    feedback,
    unmeasured: {
      ...(!feedback && { feedback: 'None has been sent for its responses' }),
      ...(!verification?.coherence_check && { coherence_check: verification?.coherence_skipped ?? unverified }),
      ...(!verification?.turn_check && { turn_check: verification?.turn_skipped ?? 'It has not been checked' }),
      ...(!verification?.quality_check && { quality_check: verification?.quality_skipped ?? noQuality }),
      ...(!submission.latency_check && { latency_check: noLatency }),
      ...(!submission.engine_start && { served_by: 'No start of its engine has been recorded' }),
      ...unmeasured,
      ...(rated.num_battles === 0 && { win_ratio: NO_BATTLES, celo_rating: NO_BATTLES }),
    },
    ...extras,
    waiting: [...extras.waiting, ...givingWay(measurements)],
  };
}

function whyNeverMeasured({ gate, request, latency_check }: Submission, kind: Measurement): string {
  if (gate.judge) return 'It has not been measured: it is a judge';
  if (gate.trial_for) return 'It has not been measured: it is a trial of a quantization';
  if (!latency_check?.passed) return 'It has not been deployed';
  return `It has not been measured: ${leavesOut(request, kind) ? 'the submission leaves that out' : 'the settings switch that off'}`;
}

/** For the stages after `inspect` and `template`, which may rely on what those saved. */
export function saved<Key extends 'inspected' | 'manifest' | 'artifact_uri'>(
  submission: Pick<Submission, 'id' | Key>,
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
