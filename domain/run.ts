import type { PinnedSource } from './inspection.js';
import type { Quantization } from './quantization.js';
import type { SettingsFile } from './settings.js';
import type { Status } from './status.js';
import type { SubmissionRequest } from './submission.js';

// What travels through Temporal. Fields may be added while runs are open, never renamed.

/** One stay of a submission in one status. A write from an earlier phase is stale, and is ignored. */
export interface Phase {
  submission_id: string;
  /** How many times the status has changed. */
  phase: number;
}

/** The operator's settings as they were at submission, so that a run is judged by one rule from start to end. */
export interface Gate extends Pick<SettingsFile, 'latency_check' | 'tokenizer_check' | 'quality_check'> {
  /** The folders and buckets that its source must be under. Null for an admin's submission. */
  allowed_sources: string[] | null;
  /** Seconds. */
  deploy_timeout: number;
}

/** The submission workflow's input, which is its whole state. */
export interface SubmissionState extends Phase {
  model_repo: string;
  gate: Gate;
  status: Status;
  reason: string;
  /** Of the service, while there is one. */
  lease?: string;
  /** When the engine was lately found dead, in epoch milliseconds. */
  deaths: number[];
}

/** Where the record says that a submission is. */
export type Standing = Pick<SubmissionState, 'status' | 'reason' | 'phase' | 'lease'>;

export interface DryRunInput {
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
