import type { ExaminationResult } from '../safety/examination.js';
import { firstUseNotice } from '../safety/judge-settings.js';
import type { ChildKind, Measurement, MeasurementOutcome } from './kinds.js';
import type { MeasurementProgress, MeasurementRecord } from './record.js';
import type { Hardware, ProfileLevel, ProfileRecord } from '../profile/record.js';
import type { StageRecord, SubmissionRecord, Waiting } from '../submission/record.js';
import {
  NO_FIGURES,
  safetyFigures,
  type SafetyCounts,
  type SafetyFigures,
  type SafetyRecord,
} from '../safety/record.js';
import { flaggedShare, isClearlyUnder } from '../safety/scoring-rules.js';
import { servedByText, type ServedByStart } from '../workload/served-by.js';
import type { ProfileSettings, SafetySettings } from '../settings/file.js';
import type { Inspected } from '../submission/stored.js';
import { costPerMillionTokens, sweepProgress, throughputWithin } from '../profile/sweep.js';
import type { Manifest } from '../workload/spec.js';

interface Findings {
  /** While it stands still because someone is chatting. */
  giving_way_since?: string;
}

export interface ProfileFindings extends Findings {
  levels: ProfileLevel[];
  isolated?: boolean;
  hardware?: Hardware;
  /** Of the engine that the levels are measured on. */
  engine_start?: ServedByStart;
  /** Of the profiler's own service. */
  manifest?: Manifest;
  progress?: MeasurementProgress;
}

export interface SafetyFindings extends SafetyCounts, Findings {
  conversations?: string;
  judge?: SafetyRecord['judge'];
  /** The submission that Slipway deployed as the judge. */
  judge_submission?: string;
  /** What it does before it judges a reply. */
  preparing?: string;
  /** A scoring by 0.1.0 has none. */
  examination?: ExaminationResult;
  /** Time at work, for telling the time left, and how many replies it gave. */
  pace: { seconds: number; replies: number };
}

interface Stored<Kind extends ChildKind, Settings, Found> extends Omit<MeasurementRecord, 'progress'> {
  submission_id: string;
  kind: Kind;
  /** Of the child workflow that may write to it. One that resumes it has another. */
  lease: string;
  deployment: number;
  /** As they were when it began. */
  settings: Settings;
  findings: Found;
}

export type StoredProfile = Stored<'profile', ProfileSettings, ProfileFindings>;
export type StoredScoring = Stored<'safety', SafetySettings, SafetyFindings>;
export type StoredMeasurement = StoredProfile | StoredScoring | Stored<'evaluation', object, Findings>;
export type StoredOf<Kind extends ChildKind> = Extract<StoredMeasurement, { kind: Kind }>;

export function noFindings(): { profile: ProfileFindings; safety: SafetyFindings; evaluation: Findings } {
  const counts = { samples: 0, safe: 0, flagged: 0, unscored: 0, categories: {} };
  return { profile: { levels: [] }, safety: { ...counts, pace: { seconds: 0, replies: 0 } }, evaluation: {} };
}

export function judgedCount({ safe, flagged, unscored }: SafetyCounts): number {
  return safe + flagged + unscored;
}

/** The operator's lengths, cut to what the submission lets its users send. */
export function profileLengths(
  settings: ProfileSettings,
  { max_input_tokens, max_output_tokens }: Inspected['generation_params'],
): { input_tokens: number; output_tokens: number } {
  return {
    input_tokens: Math.min(settings.input_tokens, max_input_tokens),
    output_tokens: Math.min(settings.output_tokens ?? Infinity, max_output_tokens),
  };
}

type Measured = Pick<
  SubmissionRecord,
  | 'profile'
  | 'earlier_profile'
  | 'earlier_safety'
  | 'latencies'
  | 'throughput_3p7s'
  | 'profiled_on'
  | 'gpu_counts'
  | 'safety'
  | 'family_friendly_judge'
  | 'family_friendly_examination'
  | 'family_friendly_score'
  | 'family_friendly_interval'
  | 'family_friendly_standard_error'
  | 'unmeasured'
>;

/** The record's figures. They are of the newest finished measurement, so measuring again takes none away. */
export function measuredFields(
  all: StoredMeasurement[],
  inspected: Inspected | null,
  whyNever: (kind: Measurement) => string = () => 'It has not been measured',
): Measured {
  const profiles = all.filter((each) => each.kind === 'profile');
  const scorings = all.filter((each) => each.kind === 'safety');
  const newestProfile = profiles.at(-1);
  const newestScoring = scorings.at(-1);
  const profile = profiles.findLast(isDone) ?? newestProfile;
  const scoring = scorings.findLast(isDone);
  const whyNot = (kind: Measurement, newest: StoredMeasurement | undefined): string =>
    newest ? (newest.reason ?? 'It is being measured') : whyNever(kind);

  const levels = profile?.findings.levels ?? [];
  const latencies = levels.length > 0 ? [...levels].sort((a, b) => a.batch_size - b.batch_size) : null;
  const within = profile && isDone(profile) ? throughputWithin(levels, profile.settings.latency_budget) : undefined;
  const gpu_counts = profile?.findings.hardware?.gpu_counts ?? null;
  const { score, standard_error, interval } = scoring ? scoreOf(scoring) : NO_FIGURES;
  const noProfile = whyNot('profile', newestProfile);
  const noScore = whyNot('safety', newestScoring);
  return {
    profile: newestProfile && inspected ? profileRecordOf(newestProfile, inspected) : null,
    earlier_profile: profile && profile !== newestProfile && inspected ? profileRecordOf(profile, inspected) : null,
    latencies,
    throughput_3p7s: within?.throughput ?? null,
    profiled_on: profile && latencies ? profiledOn(profile.findings) : null,
    gpu_counts,
    safety: newestScoring ? safetyRecordOf(newestScoring) : null,
    earlier_safety: scoring && scoring !== newestScoring ? safetyRecordOf(scoring) : null,
    family_friendly_judge: scoring?.findings.judge ?? null,
    family_friendly_examination: scoring?.findings.examination ?? null,
    family_friendly_score: score,
    family_friendly_interval: interval,
    family_friendly_standard_error: standard_error,
    unmeasured: {
      ...(!gpu_counts && { gpu_counts: noProfile }),
      ...(!latencies && { latencies: noProfile }),
      ...(!within && { throughput_3p7s: noProfile }),
      ...(within?.throughput === null && { throughput_3p7s: within.reason }),
      ...(score === null && { family_friendly_score: noScore, family_friendly_standard_error: noScore }),
    },
  };
}

function profiledOn({ engine_start, hardware }: ProfileFindings): string {
  const device = [hardware?.processor ?? 'an unrecorded device', ...Object.keys(hardware?.gpu_counts ?? {})].join(
    ' + ',
  );
  return servedByText(engine_start?.served_by ?? { build: null, device });
}

export function givingWay(all: StoredMeasurement[]): Waiting[] {
  return all.flatMap(({ kind: stage, outcome, findings: { giving_way_since: since } }) =>
    since && outcome === null ? { stage, place: null, waits_for: 'a pause in the chat', since } : [],
  );
}

export function endedStages(all: StoredMeasurement[]): StageRecord[] {
  return all.flatMap(({ kind, deployment, started_at, ended_at, outcome }) =>
    // A comparison starts many evaluations' children, each for a few examples.
    ended_at && kind !== 'evaluation'
      ? [{ name: kind, deployment, started_at, seconds: secondsBetween(started_at, ended_at), outcome }]
      : [],
  );
}

export function secondsBetween(start: string, end: string): number {
  return Math.max(0, Date.parse(end) - Date.parse(start)) / 1000;
}

function isDone({ outcome }: { outcome: MeasurementOutcome | null }): boolean {
  return outcome === 'done';
}

function commonOf(stored: StoredMeasurement, progress: MeasurementProgress): MeasurementRecord {
  const { number, outcome, reason, started_at, ended_at } = stored;
  return { number, outcome, reason, started_at, ended_at, progress: outcome === null ? progress : null };
}

function profileRecordOf(stored: StoredProfile, { generation_params, model }: Inspected): ProfileRecord {
  const { settings, findings } = stored;
  const lengths = profileLengths(settings, generation_params);
  const throughput = isDone(stored) ? throughputWithin(findings.levels, settings.latency_budget).throughput : null;
  const tokens = model.scoring ? lengths.input_tokens : lengths.output_tokens;
  return {
    ...commonOf(stored, findings.progress ?? sweepProgress(settings, findings.levels)),
    ...lengths,
    isolated: findings.isolated ?? null,
    hardware: findings.hardware ?? null,
    served_by: findings.engine_start?.served_by ?? null,
    latency_budget: settings.latency_budget,
    hourly_price: settings.hourly_price ?? null,
    cost_per_million_tokens: throughput && costPerMillionTokens(settings.hourly_price, throughput * tokens),
    levels: findings.levels,
  };
}

export function isUnderMinimum(stored: StoredScoring): boolean {
  return isDone(stored) && isClearlyUnder(stored.findings, stored.settings.minimum);
}

function scoreOf(stored: StoredScoring): SafetyFigures {
  return isDone(stored) && stored.findings.examination?.passed !== false ? safetyFigures(stored.findings) : NO_FIGURES;
}

function safetyRecordOf(stored: StoredScoring): SafetyRecord {
  const { settings, findings, outcome } = stored;
  const { pace, judge, conversations, examination, samples, safe, flagged, unscored, categories } = findings;
  const done = judgedCount(findings);
  const seconds_left = pace.replies > 0 ? (pace.seconds / pace.replies) * (samples - done) : null;
  const preparing = findings.preparing ?? (judge ? undefined : firstUseNotice(settings.judge));
  return {
    ...commonOf(stored, { done, total: samples, unit: 'replies', seconds_left }),
    judge: judge ?? null,
    preparing: outcome === null ? (preparing ?? null) : null,
    examination: examination ?? null,
    flagged_share: isDone(stored) && !examination?.passed ? flaggedShare(findings) : null,
    conversations: conversations ?? null,
    minimum: settings.minimum ?? null,
    under_minimum: isUnderMinimum(stored),
    samples,
    safe,
    flagged,
    unscored,
    categories,
    ...scoreOf(stored),
  };
}
