import { z } from 'zod';
import { arenaSettings } from '../arena/settings.js';
import { kubernetesSettings } from './cluster.js';
import { DATABASE_URL_HELP, isDatabaseUrl, isPostgresUrl } from './database-url.js';
import { choice, duration, line, numeric, onOrOff, section, size } from '../parsing/fields.js';
import { hardwareClass } from '../capacity/hardware.js';
import { evaluationSettings } from '../evaluation/settings.js';
import { capacitySettings } from '../capacity/settings.js';
import { qualityCheckSettings } from '../checkpoint/settings.js';
import { followingSettings } from '../following/settings.js';
import { gatewaySettings, giveWaySettings } from '../inference/settings.js';
import { latencyCheckSettings } from '../latency/settings.js';
import { profileSettings } from '../profile/settings.js';
import { rolloutSettings } from '../rollout/settings.js';
import { sleepSettings } from '../sleep/settings.js';
import { safetySettings } from '../safety/settings.js';
import { MAX_PATH, MAX_URL } from '../parsing/limits.js';
import { count } from './fields.js';
import { RUNTIMES, sharesMachine } from '../workload/runtimes.js';
import { UPLOAD_SCHEME } from '../checkpoint/source.js';
import { uploadSettings } from '../upload/settings.js';
import { operatorSettings } from './operator.js';

const port = numeric(z.int().min(1).max(65_535));

const place = z.string().min(1).max(MAX_PATH);
const isLocation = (text: string): boolean => !text.includes('://') || /^s3:\/\/[a-z0-9][a-z0-9.-]+(\/|$)/.test(text);
const location = place.refine(isLocation, 'must be a folder or s3://bucket/prefix');
const allowedSource = place.refine(
  (text) => text === UPLOAD_SCHEME || isLocation(text),
  `must be a folder, s3://bucket/prefix or ${UPLOAD_SCHEME}`,
);
const database = z
  .string()
  .min(1)
  .max(MAX_PATH)
  .refine((text) => !isDatabaseUrl(text) || isPostgresUrl(text), `must be a file, or ${DATABASE_URL_HELP}`);

export const DEFAULT_PORTS = { server: 7480, temporal: 7233, temporal_ui: 8233 } as const;

const keys = z.strictObject({
  runtime: choice(RUNTIMES)
    .default('local')
    .describe(
      'Where jobs and models run: on this machine, or [in a cluster](kubernetes.md). A cluster has stricter ' +
        'defaults for some settings, and needs `kubernetes.image` and a `store` in a bucket.',
    ),
  kubernetes: kubernetesSettings,
  hardware: z
    .preprocess((value) => value ?? {}, z.record(line(63), hardwareClass))
    .prefault({})
    .describe(
      'The hardware classes, each under a name of your choice. A submission picks one with `hardware` or ' +
        '`--hardware`, and keeps it as it was at that time, so resubmit to take up a change. With `runtime: ' +
        'local`, a class gives only its engine, arguments, variables, slots, latency limit and price, and its ' +
        'GPUs count against `capacity.gpus`.',
    ),
  default_hardware: line(63)
    .optional()
    .describe('The hardware class of a submission that names none. By default it is the first class.'),
  store: location
    .optional()
    .describe(
      'Where artifacts are kept: a folder or `s3://bucket/prefix`. By default it is the folder `store` in the ' +
        'home. Give each home its own, because one does not know what another holds. Before you change it, move ' +
        'the artifacts that are in use or tear their models down.',
    ),
  store_keep: duration.prefault('7d').describe('How long an artifact that no submission uses stays cached.'),
  base_cache: section({
    enabled: onOrOff.default(true).describe('Whether bases are kept. Turning it off deletes nothing.'),
    size: size.prefault('100GB').describe('The most that they may take. The least recently used are deleted first.'),
  }).describe("Adapters' bases from the Hub or a bucket are downloaded once: see [the cache](adapters.md#the-cache)."),
  database: database
    .optional()
    .describe(
      'Where records are kept: a SQLite file or a `postgres://` address. By default it is `slipway.db` in the ' +
        'home. `SLIPWAY_DATABASE_URL` overrides it.',
    ),
  min_free_disk: size.prefault('500MB').describe('How much space a submission must leave free on a disk.'),
  allowed_sources: z
    .array(allowedSource)
    .default([UPLOAD_SCHEME])
    .describe(
      'The folders and `s3://` prefixes that developers may submit from. They may upload only if the list has ' +
        '`upload://`. An admin may submit from anywhere.',
    ),
  uploads: uploadSettings,
  share_hf_token: onOrOff.default(false).describe("Whether developers' submissions may use the worker's `HF_TOKEN`."),
  max_pending: count
    .default(2000)
    .describe('How many pending submissions one developer may have. The next is refused.'),
  reward_model: line(64)
    .optional()
    .describe("The reward model that the name `default` stands for, as a submission's id or an alias."),
  gateway: gatewaySettings,
  rollout: rolloutSettings,
  sleep: sleepSettings,
  arena: arenaSettings,
  following: followingSettings,
  outage_timeout: duration
    .prefault('15m')
    .describe(
      'How long a stage waits for an outage to end before it fails. Time during which no worker is running does ' +
        'not count.',
    ),
  latency_check: latencyCheckSettings,
  tokenizer_check: choice(['fail', 'warn'])
    .default('fail')
    .describe("What happens when the engine tokenizes a text differently from the checkpoint's own tokenizer."),
  quality_check: qualityCheckSettings,
  profile: profileSettings,
  safety: safetySettings,
  evaluation: evaluationSettings,
  capacity: capacitySettings,
  give_way: giveWaySettings,
  deployed_ttl: duration
    .optional()
    .describe('A model is deactivated after this long without a request. By default models stay deployed.'),
  deploy: section({
    timeout: duration
      .prefault('10m')
      .describe(
        'How long an engine may take to become ready, which includes fetching its image and its artifact. In a ' +
          "cluster, it also limits a job's wait to start.",
      ),
  }).describe("Deploying is the stage that starts a model's engine."),
  engine: section({
    slots: count
      .default(4)
      .describe('How many requests one engine works on at once. Each slot takes memory for a whole context.'),
    threads: count
      .optional()
      .describe(
        'The number of threads of each engine. By default there is one for each physical core that it may use.',
      ),
    max_context: count
      .default(32_768)
      .describe('The longest context that a submission may have: its input and output tokens together.'),
    cache_memory: size
      .optional()
      .describe(
        'The most key-value cache that a model gets for [its context](openai.md#the-context), unless its token ' +
          "limits need more. By default it is an eighth of the machine's or its GPUs' memory. In a cluster it is " +
          "what the class's `memory` or `gpu_memory` has room for, and 1 GB if the class does not say.",
      ),
    memory: size
      .optional()
      .describe('The most memory that one model may need. By default it is all that the machine has.'),
  }).describe('An engine is the program that serves a model: see [Engines](engines.md).'),
  reconciler: section({
    interval: duration.prefault('5s').describe('The time between its passes.'),
    max_orphans: count
      .default(5)
      .describe(
        'An orphan is something that Slipway made and no record accounts for. If a pass finds more than this ' +
          'many, it removes none of them.',
      ),
  }).describe(
    'The reconciler compares the records with what is running, and repairs the differences: see ' +
      '[Guarantees](guarantees.md).',
  ),
  server: section({
    host: line(253).default('127.0.0.1').describe('The address that the server listens on.'),
    port: port
      .optional()
      .describe(
        `The port that it listens on. If this is not set, it is ${DEFAULT_PORTS.server}, and the local stack ` +
          'takes a free port when that one is busy.',
      ),
    allowed_hosts: z
      .array(line(253))
      .default([])
      .describe(
        'Further host names that the server answers to, as behind a proxy. It always answers to IP addresses and ' +
          '`localhost`.',
      ),
    public_url: z
      .url({ protocol: /^https?$/ })
      .max(MAX_URL)
      .optional()
      .describe('The address that people use to reach the server behind a proxy. Webhooks link to it.'),
  }).describe('The server offers [the HTTP API](http-api.md) and the console.'),
  ...operatorSettings,
  temporal: section({
    port: port
      .optional()
      .describe(
        `The port of Temporal itself. If this is not set, it is ${DEFAULT_PORTS.temporal}, or a free port when ` +
          'that one is busy.',
      ),
    ui_port: port
      .optional()
      .describe(
        `The port of Temporal's web UI. If this is not set, it is ${DEFAULT_PORTS.temporal_ui}, or a free port ` +
          'when that one is busy.',
      ),
  }).describe("These are the ports of [the local stack's](local-stack.md) Temporal. A port that you set must be free."),
});

/** `slipway.yaml`. Times come out as seconds. `npm run docs` writes the reference from the descriptions. */
export const settingsFile = keys.superRefine(
  ({ runtime, store, kubernetes, hardware, default_hardware, capacity }, context) => {
    if (context.issues.length > 0) return;
    const refuse = (path: string[], message: string): void => context.addIssue({ code: 'custom', path, message });
    if (default_hardware !== undefined && !Object.hasOwn(hardware, default_hardware)) {
      refuse(['default_hardware'], 'must name a class under hardware');
    }
    const pools = typeof capacity.gpus === 'object' ? Object.keys(capacity.gpus) : undefined;
    for (const [name, { gpus, gpu_type = '', replicas }] of Object.entries(hardware)) {
      if (sharesMachine({ runtime }) && replicas > 1) {
        refuse(['hardware', name, 'replicas'], `must be 1 with runtime: ${runtime}`);
      }
      if (gpus > 0 && pools && !pools.includes(gpu_type)) {
        refuse(['hardware', name, 'gpu_type'], `must be one of those under capacity.gpus: ${pools.join(', ')}`);
      }
    }
    if (sharesMachine({ runtime })) return;
    if (!store?.startsWith('s3://')) refuse(['store'], `must be s3://bucket/prefix with runtime: ${runtime}`);
    if ((runtime === 'kubernetes' || runtime === 'kserve') && !kubernetes.image) {
      refuse(['kubernetes', 'image'], "is required: the image built from Slipway's Dockerfile");
    }
  },
);
export type SettingsFile = z.output<typeof settingsFile>;
export type LatencyCheckSettings = SettingsFile['latency_check'];
export type ProfileSettings = SettingsFile['profile'];
export type SafetySettings = SettingsFile['safety'];
