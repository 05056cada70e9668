import { z } from 'zod';
import { baseModel } from '../checkpoint/adapter/base-model.js';
import { MODEL_KINDS } from '../checkpoint/inspection.js';
import { evaluationRecord, quantizationTrial } from '../evaluation/api.js';
import { formatter } from '../inference/formatter.js';
import { generationParams } from '../inference/generation.js';
import { lengths } from '../inference/lengths.js';
import { LATENCY_RULES } from '../latency/rounds.js';
import { memoryNeed } from '../capacity/memory-need.js';
import { profileLevel, profileRecord } from '../profile/record.js';
import { rewardScore } from '../inference/reward.js';
import { safetyRecord } from '../safety/record.js';
import { feedbackSummary } from '../rollout/feedback.js';
import { sleepRecord } from '../sleep/state.js';
import { servedBy } from '../workload/served-by.js';
import { SIGNALS } from './signals.js';
import { STAGE_OUTCOMES, STAGES, STATUSES } from './status.js';
import { coherenceCheck, qualityCheck, tokenizerCheck, turnCheck } from '../checkpoint/verification.js';

const timestamp = z.iso.datetime();
const unmeasured = z.number().nullable();

export const stageRecord = z.object({
  name: z.enum(STAGES),
  deployment: z.int().describe('1 for the first time through the pipeline, and one more for each redeploy'),
  started_at: timestamp,
  seconds: z.number().nullable().describe('null while the stage runs'),
  outcome: z.enum(STAGE_OUTCOMES).nullable(),
});
export type StageRecord = z.output<typeof stageRecord>;

export const latencyRound = z.object({
  latencies: z.array(z.number()).describe('Seconds, of the requests that succeeded'),
  failed: z.int(),
  errors: z.array(z.string()).describe('Why requests failed'),
  mean: unmeasured,
  percentiles: z.record(z.string(), unmeasured),
});
export type LatencyRound = z.output<typeof latencyRound>;

export const latencyCheckRecord = z.object({
  passed: z.boolean().nullable().describe('null until there is a verdict'),
  limit: z.number(),
  percentile: z.number(),
  rule: z.enum(LATENCY_RULES).optional().describe('Absent from a check by 0.1.0'),
  confidence: z.number().optional().describe('Only if the verdict pools the rounds'),
  close: z.boolean().optional().describe('Neither side was shown with that confidence, so `pooled.latency` decided'),
  pooled: z
    .object({
      requests: z.int(),
      within: z.int().describe('The limit'),
      latency: unmeasured.describe('At the percentile. null if that falls among failed requests'),
    })
    .optional()
    .describe('Of all rounds, but for a first one that had a slow or failed request'),
  served_by: servedBy.optional().describe('Absent if that was not recorded'),
  rounds: z.array(latencyRound),
});
export type LatencyCheckRecord = z.output<typeof latencyCheckRecord>;

export const waiting = z.object({
  stage: z.enum(STAGES),
  place: z.int().nullable().describe('1 is next. null outside the queue, as when it waits for the cluster'),
  waits_for: z.string().describe('Such as "the processor, which acme_v1 is using"'),
  since: timestamp,
});
export type Waiting = z.output<typeof waiting>;

export const submissionRecord = z.object({
  submission_id: z.string(),
  developer_uid: z.string(),
  model_name: z.string().nullable(),
  display_name: z.string(),
  model_repo: z.string(),
  model_group: z.string(),
  ranking_group: z.string(),
  labels: z.record(z.string(), z.string()),
  source: z.string().describe("The model as it was submitted, or the one that was taken from a trainer's folder"),
  request: z.record(z.string(), z.unknown()).describe('All that was submitted, but a token'),
  revision: z.string().nullable(),
  base_model: baseModel,
  timestamp,
  status: z.enum(STATUSES),
  status_reason: z.string(),
  status_actor: z.string(),
  status_changed_at: timestamp,
  phase: z.int().describe('How many times its status has changed'),
  sent_signals: z
    .array(z.object({ signal: z.enum(SIGNALS), actor: z.string(), since: timestamp }))
    .describe('Those that were sent through the API, and that no worker has carried out yet'),
  health: z.enum(['healthy', 'unhealthy']).nullable().describe('null unless deployed'),
  health_reason: z.string().nullable().describe('Why it is unhealthy'),
  sleep: sleepRecord.nullable().describe('null unless it is deployed and has given up its engine'),
  last_used_at: timestamp.nullable().describe('Its last request in this deployment'),
  stage: z.enum(STAGES).nullable().describe('The stage under way, until it is deployed'),
  waiting: z
    .array(waiting)
    .describe('Its work that is queued for capacity, that gives way to a chat, or that the cluster is not running'),
  evaluate_only: z.boolean(),
  deployment: stageRecord.shape.deployment,
  kind: z.enum(MODEL_KINDS).nullable(),
  model_architecture: z.string().nullable(),
  model_num_parameters: z.number().nullable(),
  model_size: z.string().nullable(),
  output_labels: z.array(z.string()).nullable().describe('Of a reward model or classifier'),
  engine: z.string(),
  served_by: servedBy.nullable().describe("The build and device of its engine's last start"),
  hardware: z.string().describe('The hardware class'),
  replicas: z.int().describe('How many it is to have while deployed'),
  quantization: z.string(),
  artifact_uri: z.string().nullable().describe('null unless the submission holds a finished artifact'),
  artifact_bytes: z.number().nullable(),
  memory_needed: memoryNeed.nullable(),
  gpu_counts: z.record(z.string(), z.number()).nullable(),
  generation_params: generationParams.partial().describe('As submitted, then with the defaults once inspected'),
  quantization_trials: z.array(quantizationTrial).nullable().describe('With quantization: auto, each that was tried'),
  evaluations: z.record(z.string(), evaluationRecord).describe("The newest on each set of examples, by the set's name"),
  lengths: lengths.nullable().describe('How long a request may be, in tokens'),
  formatter: formatter.nullable(),
  reward_model: z.string().nullable().describe('With a best_of above 1, the submission that picks its replies'),
  reward_score: rewardScore.nullable(),
  aliases: z.array(z.string()).describe('Those that lead to it'),
  pinned: z.boolean(),
  used_by: z.array(z.string()).describe('What keeps it from being deactivated or torn down, in words'),
  manifest: z.unknown().describe("The service's manifest, as the runtime rendered it"),
  stages: z.array(stageRecord).describe('A profile or scoring is listed once it has ended'),
  tokenizer_check: tokenizerCheck.nullable(),
  coherence_check: coherenceCheck.nullable(),
  turn_check: turnCheck.nullable(),
  quality_check: qualityCheck.nullable(),
  latency_check: latencyCheckRecord.nullable().describe('Of the newest deployment that reached the check'),
  profile: profileRecord.nullable().describe('The newest, which may be under way'),
  earlier_profile: profileRecord.nullable().describe('The one that `latencies` are of, if that is not the newest'),
  latencies: z.array(profileLevel).nullable().describe('By concurrency: of the newest finished profile, else so far'),
  throughput_3p7s: unmeasured.describe('Requests a second within the latency budget, from `latencies`'),
  profiled_on: z.string().nullable().describe('The build and device of those two. They compare only where it is equal'),
  safety: safetyRecord.nullable().describe('The newest scoring, which may be under way'),
  earlier_safety: safetyRecord.nullable().describe('The last finished scoring, if that is not the newest'),
  family_friendly_judge: safetyRecord.shape.judge.describe(
    'Who gave the score, which is of the newest finished scoring',
  ),
  family_friendly_examination: safetyRecord.shape.examination.describe('null beside a score that 0.1.0 stored'),
  family_friendly_score: unmeasured,
  family_friendly_interval: safetyRecord.shape.interval,
  family_friendly_standard_error: unmeasured,
  num_battles: z.int().describe('That people judged, here or in an import'),
  num_wins: z.number(),
  num_errors: z.int().describe('Times that it failed to answer in a battle'),
  win_ratio: unmeasured,
  celo_rating: unmeasured,
  celo_interval: z.object({ low: z.number(), high: z.number() }).nullable().describe('95%'),
  celo_group: z.int().nullable().describe('Ratings compare only within one group of models that have met'),
  feedback: feedbackSummary.nullable().describe('What its callers have said of its responses'),
  unmeasured: z.record(z.string(), z.string()).describe('For each figure that is null, why'),
  temporal_url: z.string().nullable().describe("The run's page in the Temporal UI"),
});
export type SubmissionRecord = z.output<typeof submissionRecord>;
