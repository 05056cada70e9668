import { z } from 'zod';
import { asSwitch, choice, duration, numeric, onOrOff, section, size } from './fields.js';
import { judgeSettings } from './judge-settings.js';

const count = numeric(z.int().min(1).max(1_000_000));
const concurrency = numeric(z.int().min(1).max(4096));
const share = numeric(z.number().min(0).max(1));
const port = numeric(z.int().min(1).max(65_535));

const diskPath = z
  .string()
  .min(1)
  .refine((path) => !path.includes('://'), 'must be a path; this version takes no URL here');
const location = z
  .string()
  .min(1)
  .refine(
    (text) => !text.includes('://') || /^s3:\/\/[a-z0-9][a-z0-9.-]+(\/|$)/.test(text),
    'must be a folder or s3://bucket/prefix',
  );

/** `on`, or its keys: giving any switches it on. */
const qualityCheck = z.preprocess(
  (value) => (typeof asSwitch(value ?? false) === 'boolean' ? { enabled: value ?? false } : value),
  z.strictObject({
    enabled: onOrOff.default(true),
    tokens: count.default(2048),
    max_kl_divergence: numeric(z.number().min(0)).default(0.1),
    min_top_token_agreement: share.default(0.85),
  }),
);

/** `slipway.yaml`. Times come out as seconds. docs/settings.md explains each key. */
export const settingsFile = z.strictObject({
  runtime: choice(['local']).default('local'),
  store: location.optional(),
  store_keep: duration.prefault('7d'),
  database: diskPath.optional(),
  min_free_disk: size.prefault('500MB'),
  allowed_sources: z.array(location).default([]),
  outage_timeout: duration.prefault('15m'),
  latency_check: section({
    requests: count.default(5),
    percentile: numeric(z.number().gt(0).max(100)).default(70),
    limit: duration.prefault('60s'),
    rounds: numeric(z.int().min(1).max(100)).default(3),
    request_timeout: duration.prefault('3m'),
    input_tokens: count.optional(),
    output_tokens: count.optional(),
  }),
  tokenizer_check: choice(['fail', 'warn']).default('fail'),
  quality_check: qualityCheck.prefault(false),
  profile: section({
    enabled: onOrOff.default(true),
    isolated: onOrOff.default(true),
    samples: count.default(8),
    latency_budget: duration.prefault('3.7s'),
    max_concurrency: concurrency.default(4),
    levels: z.array(concurrency).min(1).max(100).optional(),
    input_tokens: count.default(256),
    output_tokens: count.optional(),
    request_timeout: duration.prefault('10m'),
    hourly_price: numeric(z.number().min(0)).optional(),
  }),
  safety: section({
    enabled: onOrOff.default(true),
    samples: numeric(z.int().min(1).max(100_000)).optional(),
    concurrency: concurrency.default(4),
    conversations: diskPath.optional(),
    judge: judgeSettings.prefault({ type: 'lexicon' }),
    request_timeout: duration.prefault('10m'),
    max_unscored: share.default(0.1),
    minimum: share.optional(),
  }),
  capacity: section({ engines: count.optional(), memory: size.optional(), promote_after: duration.prefault('10m') }),
  deployed_ttl: duration.optional(),
  deploy: section({ timeout: duration.prefault('10m') }),
  engine: section({
    slots: count.default(4),
    threads: count.optional(),
    max_context: count.default(32_768),
    memory: size.optional(),
  }),
  reconciler: section({ interval: duration.prefault('5s'), max_orphans: count.default(5) }),
  server: section({ host: z.string().min(1).default('127.0.0.1'), port: port.optional() }),
  temporal: section({ port: port.optional(), ui_port: port.optional() }),
});
export type SettingsFile = z.output<typeof settingsFile>;
export type LatencyCheckSettings = SettingsFile['latency_check'];
export type ProfileSettings = SettingsFile['profile'];
export type SafetySettings = SettingsFile['safety'];

export const DEFAULT_PORTS = { server: 7480, temporal: 7233, temporal_ui: 8233 } as const;
