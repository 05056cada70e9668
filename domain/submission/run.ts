import type { HardwareClass } from '../capacity/hardware.js';
import type { PinnedSource } from '../checkpoint/inspection.js';
import type { ChildKind, MeasurementOutcome } from '../measurement/kinds.js';
import type { EvaluationPlan } from '../evaluation/stored.js';
import type { Quantization } from '../artifact/quantization.js';
import type { SettingsFile } from '../settings/file.js';
import type { Status } from './status.js';
import type { SubmissionRequest } from './request.js';

// What travels through Temporal. Fields may be added while runs are open, never renamed.

/** One stay of a submission in one status. A write from an earlier phase is stale, and is ignored. */
export interface Phase {
  submission_id: string;
  /** How many times the status has changed. */
  phase: number;
}

/** The operator's settings as they were at submission, so that a run is judged by one rule from start to end. */
export interface Gate extends Pick<SettingsFile, 'latency_check' | 'tokenizer_check' | 'quality_check'> {
  hardware: HardwareClass;
  /** The folders and buckets that its source must be under. Null for an admin's submission. */
  allowed_sources: string[] | null;
  /** Whether the Hub may be asked with the worker's HF_TOKEN, if the submission brought no token. */
  shares_hf_token?: boolean;
  /** The submission that the request's `reward_model` named then. Only with a `best_of` above 1. */
  reward_model?: string;
  /** The earlier version whose stored artifact it may use if the source is gone. */
  stored_by?: string;
  /** Seconds. */
  deploy_timeout: number;
  deployed_ttl?: number;
  /** Slipway submitted it, to judge other models' replies. */
  judge?: boolean;
  /** Slipway submitted it, to try a quantization for this submission. */
  trial_for?: string;
  /** What it is evaluated on once it is deployed. */
  evaluations?: EvaluationPlan[];
}

/** The submission workflow's input, which is its whole state. */
export interface SubmissionState extends Phase {
  model_repo: string;
  gate: Gate;
  status: Status;
  reason: string;
  /** Of the service while there is one, or else of a sleeping model's next. */
  lease?: string;
  /** When the engine was lately found dead, in epoch milliseconds. */
  deaths: number[];
  evaluate_only?: boolean;
  /** The name is in stored histories. It has nothing to do with the arena's retirement. */
  retirement?: AutoDeactivation;
  /** Temporal lost the run before this one, which has yet to read from the record what that left. */
  recovering?: boolean;
}

/** A deactivation that Slipway will make by itself, unless the model is in use. */
export interface AutoDeactivation {
  reason: string;
  /** Epoch milliseconds. */
  due: number;
  /** Seconds for which the model must have had no request. */
  idle?: number;
  /** It does not wait for a profile or scoring to end. */
  urgent?: boolean;
}

/** One child workflow's go at a measurement. A write under another lease is stale. */
export interface MeasurementRef<Kind extends ChildKind = ChildKind> {
  submission_id: string;
  kind: Kind;
  lease: string;
}

export interface MeasurementResult {
  outcome: MeasurementOutcome;
  reason: string;
  /** The model must be deactivated, for that reason. */
  under_minimum?: boolean;
}

/** Where the record says that a submission is. */
export interface RecordedStatus extends Pick<SubmissionState, 'status' | 'reason' | 'phase' | 'lease'> {
  /** Each needs its child workflow. */
  measuring: MeasurementRef[];
  /** Why its newest scoring asks for it to be deactivated. */
  under_minimum?: string;
}

export interface DryRunInput {
  /** Whose Hub token to use, if it has one: a submission's id, or a dry run's own. */
  id?: string;
  model_repo: string;
  request: SubmissionRequest;
  gate: Gate;
}

export interface ConversionInput {
  artifact: string;
  source: PinnedSource;
  quantization: Quantization;
}

export type ConversionResult =
  | { outcome: 'converted' }
  /** Nobody wanted the artifact any more. */
  | { outcome: 'abandoned' }
  | { outcome: 'failed'; reason: string; source: PinnedSource };

/** A stage's judgement. A fault is thrown instead, and retried. */
export type Verdict<Result = object> = ({ ok: true } & Result) | { ok: false; reason: string };
