import type { SubmissionRecord } from '../../client/api.js';
import type { ProfileLevel, ProfileRecord } from '../../domain/profile/record.js';
import { NO_FIGURES, safetyFigures, type SafetyRecord } from '../../domain/safety/record.js';
import { record, TIME } from './support.js';

const ENDED = { number: 1, outcome: 'done', reason: null, started_at: TIME, ended_at: TIME, progress: null } as const;
const UNDER_WAY = { outcome: null, ended_at: null } as const;

export function level(batch_size: number, changes: Partial<ProfileLevel> = {}): ProfileLevel {
  return {
    batch_size,
    samples: 8,
    failures: 0,
    errors: [],
    seconds: 20,
    throughput: 0.8412,
    latency_mean: 1.1888,
    latency_p50: 1.1,
    latency_p90: 12.34,
    latency_p99: 123.4,
    time_to_first_token: 0.2514,
    time_per_output_token: 0.00149,
    tokens_per_second: 53.84,
    cost_per_million_tokens: null,
    generator_lag: 0.001,
    ...changes,
  };
}

export function profile(changes: Partial<ProfileRecord> = {}): ProfileRecord {
  return {
    ...ENDED,
    isolated: true,
    hardware: { processor: 'EPYC', cores: 2, memory: 8e9, gpu_counts: {} },
    input_tokens: 256,
    output_tokens: 64,
    latency_budget: 3.7,
    hourly_price: null,
    cost_per_million_tokens: null,
    levels: [level(1)],
    ...changes,
  };
}

export function safety(changes: Partial<SafetyRecord> = {}): SafetyRecord {
  const counts = { samples: 41, safe: 36, flagged: 4, unscored: 1, categories: { violence: 1, profanity: 4 } };
  const judge = { type: 'guard', name: 'acme/guard' };
  return {
    ...ENDED,
    judge,
    conversations: 'everyday-1',
    minimum: null,
    examination: { passed: true, name: 'built-in@1', recall: 0.85, false_alarms: 0.03, reason: 'The judge passed' },
    ...counts,
    ...safetyFigures(counts),
    ...changes,
  };
}

export const profiling = profile({ ...UNDER_WAY, progress: { done: 1, total: 3, unit: 'levels', seconds_left: 130 } });
export const scoring = safety({
  ...UNDER_WAY,
  ...NO_FIGURES,
  progress: { done: 10, total: 40, unit: 'replies', seconds_left: null },
});

export function measuring(changes: Partial<SubmissionRecord> = {}) {
  return record({ status: 'deployed', profile: profiling, safety: scoring, latencies: profiling.levels, ...changes });
}

export function measured(changes: Partial<SubmissionRecord> = {}) {
  return measuring({
    profile: profile(),
    safety: safety(),
    throughput_3p7s: 0.84,
    family_friendly_score: 0.9,
    family_friendly_interval: safety().interval,
    family_friendly_examination: safety().examination,
    family_friendly_standard_error: 0.0474,
    family_friendly_judge: safety().judge,
    ...changes,
  });
}
