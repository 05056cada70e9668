import { z } from 'zod';
import { arenaSettings } from '../arena/settings.js';
import { kubernetesSettings, RUNTIMES } from './cluster.js';
import { DATABASE_URL_HELP, isDatabaseUrl, isPostgresUrl } from './database-url.js';
import { choice, duration, line, numeric, onOrOff, section, size } from '../parsing/fields.js';
import { hardwareClass } from '../capacity/hardware.js';
import { judgeSettings } from '../safety/judge-settings.js';
import { LATENCY_RULES } from '../latency/rounds.js';
import { MAX_PATH, MAX_URL } from '../parsing/limits.js';
import { operatorSettings } from './operator.js';

const count = numeric(z.int().min(1).max(1_000_000));
const concurrency = numeric(z.int().min(1).max(4096));
const share = numeric(z.number().min(0).max(1));
const port = numeric(z.int().min(1).max(65_535));

const diskPath = z
  .string()
  .min(1)
  .max(MAX_PATH)
  .refine((path) => !path.includes('://'), 'must be a path; this version takes no URL here');
const location = z
  .string()
  .min(1)
  .max(MAX_PATH)
  .refine(
    (text) => !text.includes('://') || /^s3:\/\/[a-z0-9][a-z0-9.-]+(\/|$)/.test(text),
    'must be a folder or s3://bucket/prefix',
  );
const database = z
  .string()
  .min(1)
  .max(MAX_PATH)
  .refine((text) => !isDatabaseUrl(text) || isPostgresUrl(text), `must be a file, or ${DATABASE_URL_HELP}`);

/** `auto`, `on` or `off`, or its keys: giving any of those switches it on. */
const qualityCheck = z.preprocess(
  (value) => (typeof (value ?? 'auto') === 'object' ? value : { enabled: value ?? 'auto' }),
  z.strictObject({
    enabled: z.union([onOrOff, choice(['auto'])], 'must be auto, on or off').default(true),
    tokens: count.default(2048),
    max_kl_divergence: numeric(z.number().min(0)).default(0.1),
    min_top_token_agreement: share.default(0.85),
  }),
);

const CONFIDENCE_HELP = 'must be above 50% and below 100%, such as 0.95 or 95%';

/** As a share. A bare 95 can only mean a percentage. */
const confidence = z.union([z.number(), z.string()], CONFIDENCE_HELP).transform((value, context): number => {
  const [, amount, percent] = /^(\d+(?:\.\d*)?|\.\d+) ?(%?)$/.exec(String(value).trim()) ?? [];
  const result = Number(percent || Number(amount) > 1 ? `${amount}e-2` : amount);
  if (result > 0.5 && result < 1) return result;
  context.addIssue({ code: 'custom', message: `${CONFIDENCE_HELP}; got ${JSON.stringify(value).slice(0, 60)}` });
  return z.NEVER;
});

const latencyCheck = section({
  rule: choice(LATENCY_RULES).default('evidence'),
  requests: count.default(5),
  percentile: numeric(z.number().gt(0).max(100)).default(70),
  limit: duration.prefault('60s'),
  rounds: numeric(z.int().min(1).max(100)).default(3),
  confidence: confidence.default(0.95),
  max_requests: numeric(z.int().min(1).max(10_000)).default(100),
  request_timeout: duration.prefault('3m'),
  input_tokens: count.optional(),
  output_tokens: count.optional(),
});

const gpuCount = numeric(z.int().min(0).max(1_000_000));

const keys = z.strictObject({
  runtime: choice(RUNTIMES).default('local'),
  kubernetes: kubernetesSettings,
  hardware: z.preprocess((value) => value ?? {}, z.record(line(63), hardwareClass)).prefault({}),
  default_hardware: line(63).optional(),
  store: location.optional(),
  store_keep: duration.prefault('7d'),
  database: database.optional(),
  min_free_disk: size.prefault('500MB'),
  allowed_sources: z.array(location).default([]),
  share_hf_token: onOrOff.default(false),
  max_pending: count.default(2000),
  reward_model: line(64).optional(),
  gateway: section({
    max_queue: numeric(z.int().min(0).max(1_000_000)).default(64),
    request_timeout: duration.prefault('10m'),
    drain_timeout: duration.prefault('30s'),
  }),
  arena: arenaSettings,
  outage_timeout: duration.prefault('15m'),
  latency_check: latencyCheck,
  tokenizer_check: choice(['fail', 'warn']).default('fail'),
  quality_check: qualityCheck.prefault('auto'),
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
    judge: judgeSettings.prefault('guard'),
    examination: diskPath.optional(),
    request_timeout: duration.prefault('10m'),
    max_unscored: share.default(0.1),
    minimum: share.optional(),
  }),
  capacity: section({
    gpus: z.union([gpuCount, z.record(line(64), gpuCount)], 'must be a number, or one for each gpu_type').optional(),
    engines: count.optional(),
    memory: size.optional(),
    promote_after: duration.prefault('10m'),
  }),
  give_way: section({
    enabled: onOrOff.default(true),
    quiet: duration.prefault('20s'),
    limit: duration.prefault('30m'),
  }),
  deployed_ttl: duration.optional(),
  deploy: section({ timeout: duration.prefault('10m') }),
  engine: section({
    slots: count.default(4),
    threads: count.optional(),
    max_context: count.default(32_768),
    memory: size.optional(),
  }),
  reconciler: section({ interval: duration.prefault('5s'), max_orphans: count.default(5) }),
  server: section({
    host: line(253).default('127.0.0.1'),
    port: port.optional(),
    allowed_hosts: z.array(line(253)).default([]),
    public_url: z
      .url({ protocol: /^https?$/ })
      .max(MAX_URL)
      .optional(),
  }),
  ...operatorSettings,
  temporal: section({ port: port.optional(), ui_port: port.optional() }),
});

/** `slipway.yaml`. Times come out as seconds. docs/settings.md explains each key. */
export const settingsFile = keys.superRefine(
  ({ runtime, store, kubernetes, hardware, default_hardware, capacity }, context) => {
    if (context.issues.length > 0) return;
    const refuse = (path: string[], message: string): void => context.addIssue({ code: 'custom', path, message });
    if (default_hardware !== undefined && !Object.hasOwn(hardware, default_hardware)) {
      refuse(['default_hardware'], 'must name a class under hardware');
    }
    const pools = typeof capacity.gpus === 'object' ? Object.keys(capacity.gpus) : undefined;
    for (const [name, { gpus, gpu_type = '', replicas }] of Object.entries(hardware)) {
      if (runtime === 'local' && replicas > 1) refuse(['hardware', name, 'replicas'], 'must be 1 with runtime: local');
      if (gpus > 0 && pools && !pools.includes(gpu_type)) {
        refuse(['hardware', name, 'gpu_type'], `must be one of those under capacity.gpus: ${pools.join(', ')}`);
      }
    }
    if (runtime === 'local') return;
    if (!store?.startsWith('s3://')) refuse(['store'], `must be s3://bucket/prefix with runtime: ${runtime}`);
    if (!kubernetes.image) refuse(['kubernetes', 'image'], "is required: the image built from Slipway's Dockerfile");
  },
);
export type SettingsFile = z.output<typeof settingsFile>;
export type LatencyCheckSettings = SettingsFile['latency_check'];
export type ProfileSettings = SettingsFile['profile'];
export type SafetySettings = SettingsFile['safety'];

export const DEFAULT_PORTS = { server: 7480, temporal: 7233, temporal_ui: 8233 } as const;
