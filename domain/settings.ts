import { z } from 'zod';
import { asSwitch, choice, duration, numeric, section, size } from './fields.js';

const count = numeric(z.int().min(1).max(1_000_000));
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
    enabled: z.preprocess(asSwitch, z.boolean()).default(true),
    tokens: count.default(2048),
    max_kl_divergence: numeric(z.number().min(0)).default(0.1),
    min_top_token_agreement: numeric(z.number().min(0).max(1)).default(0.85),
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

export const DEFAULT_PORTS = { server: 7480, temporal: 7233, temporal_ui: 8233 } as const;
