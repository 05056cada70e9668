import { join } from 'node:path';
import { hardwareOf } from '../domain/capacity/hardware.js';
import { totalOf, type Amounts } from '../domain/capacity/queue.js';
import type { Inspection } from '../domain/checkpoint/inspection.js';
import type { HubAccess } from '../domain/artifact/convert-job.js';
import type { JudgeSettings } from '../domain/safety/judge-settings.js';
import { sharesMachine } from '../domain/workload/runtimes.js';
import type { Engines, Machine } from './engine/engine.js';
import { createEngines } from './engine/index.js';
import type { ScorerService } from '../domain/evaluation/settings.js';
import type { ScoreByService } from './evaluation/scorer-service.js';
import type { Judge, JudgeModel } from './safety/judges/judge.js';
import { log } from './log.js';
import { openRecords, type Records } from './records/index.js';
import { createRuntime } from './runtime/index.js';
import type { Runtime } from './runtime/runtime.js';
import { keyIn } from './settings/api-key.js';
import type { Settings } from './settings/load.js';
import { openToken, seal } from './settings/seal.js';
import { sourceOptionsFrom, type SourceOptions } from './source/index.js';
import { createStore, type Store } from './store/index.js';
import { ChatActivity } from './system/chat-activity.js';
import { limitsOf } from './system/limits.js';
import { ensureCompressor, ensureTools, type Tools } from './tools/index.js';
import { createUploadStore } from './upload/index.js';
import type { UploadStore } from './upload/store.js';
import { Webhooks } from './webhooks.js';

export interface Adapters {
  records: Records;
  store: Store;
  uploadStore: UploadStore;
  runtime: Runtime;
  engines: Engines;
  sources: SourceOptions;
  webhooks: Webhooks;
  sealToken: (token: string) => string;
  openToken: (access: HubAccess | undefined) => string | undefined;
  /** For the local runtime. Installs llama.cpp on first need. */
  tools: () => Promise<Tools<'llama.cpp'>>;
  /** For the local runtime. Installs the Python that this converter runs in, if it needs one. */
  installFor: (converter: Inspection['converter'], onLine: (line: string) => void) => Promise<void>;
  /** Only with a runtime that shares this machine, like the next two. */
  machine?: Machine;
  chats?: ChatActivity;
  /** Those of the chats that are with a model whose latency check is still to come. */
  previews?: ChatActivity;
  /** What all engines together may have. */
  limits: () => Promise<Amounts>;
  judgeOf: (settings: JudgeSettings, model?: JudgeModel) => Promise<Judge>;
  scorerOf: (name: string, service: ScorerService) => Promise<ScoreByService>;
}

/** The one place where settings choose implementations. */
export async function createAdapters(settings: Settings, given: NodeJS.ProcessEnv): Promise<Adapters> {
  // In a cluster, homes are not shared, and jobs must be given the key by their Secret.
  const isKeyed = given.SLIPWAY_SECRET_KEY || !sharesMachine(settings);
  const env = isKeyed ? given : { ...given, SLIPWAY_SECRET_KEY: keyIn(settings.home, 'secret-key') };
  const records = await openRecords(settings.database, env);
  const machine: Machine = {
    env,
    onLine: (line) => log.info(line),
    grantedMemory: async () => {
      const granted = (await records.claims.all()).filter(({ granted_at }) => granted_at !== null);
      return totalOf(granted, 'memory');
    },
  };
  const engines = await createEngines();
  const hasCuda = async (): Promise<boolean> => {
    const classes = [hardwareOf(settings), ...Object.values(settings.hardware)];
    const gpus = await Promise.all(classes.map(({ engine }) => engines[engine].gpus(machine)));
    return gpus.flat().some(({ backend }) => backend === 'CUDA');
  };
  let limits: Amounts | undefined;
  return {
    records,
    store: createStore(settings.store, env),
    uploadStore: createUploadStore(settings.store, { env }),
    runtime: await createRuntime({ settings, machine, engines, revocations: records.revocations }),
    engines,
    sources: { ...sourceOptionsFrom(env), store: settings.store, cacheDir: join(settings.home, 'hashes') },
    webhooks: new Webhooks(env),
    sealToken: (token) => seal(token, env),
    openToken: (access) => openToken(access, env),
    tools: () => ensureTools(['llama.cpp'], machine),
    installFor: async (converter, onLine) => {
      if (converter === 'llama.cpp') await ensureTools(['python-converter'], { env, onLine });
      if (converter === 'llm-compressor') await ensureCompressor({ env, onLine });
    },
    ...(sharesMachine(settings) && {
      machine,
      chats: new ChatActivity(join(settings.home, 'last-chat')),
      previews: new ChatActivity(join(settings.home, 'last-preview')),
    }),
    limits: async () => (limits ??= await limitsOf(settings, hasCuda)),
    scorerOf: async (name, service) =>
      (await import('./evaluation/scorer-service.js')).scorerService(name, service, env),
    judgeOf: async (judge, model) => (await import('./safety/judges/index.js')).createJudge(judge, { env, model }),
  };
}
