import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Engine } from './engine/engine.js';
import { LlamaServer } from './engine/llama-server.js';
import { openRecords, type Records } from './records/index.js';
import { LocalRuntime } from './runtime/local/index.js';
import type { Runtime } from './runtime/runtime.js';
import type { Settings } from './settings/load.js';
import { sourceOptionsFrom, type SourceOptions } from './source/index.js';
import { createStore } from './store/index.js';
import type { Store } from './store/store.js';
import { ensureTools, type Tools } from './tools/index.js';

export interface Adapters {
  records: Records;
  store: Store;
  runtime: Runtime;
  engine: Engine;
  sources: SourceOptions;
  /** Installs llama.cpp on first need. */
  tools: () => Promise<Tools<'llama.cpp'>>;
}

function jobCommand(job: string): string[] {
  return [process.execPath, fileURLToPath(new URL(`../jobs/${job}/main.js`, import.meta.url))];
}

/** The one place where settings choose implementations. */
export async function createAdapters(settings: Settings, env: NodeJS.ProcessEnv): Promise<Adapters> {
  const tools = (): Promise<Tools<'llama.cpp'>> => ensureTools(['llama.cpp'], { env, onLine: console.error });
  return {
    records: await openRecords(settings.database),
    store: createStore(settings.store, env),
    runtime: new LocalRuntime({
      home: settings.home,
      env,
      commandOf: async (program) => (program === 'llama-server' ? [(await tools()).llama_server] : jobCommand(program)),
    }),
    engine: new LlamaServer(settings.engine),
    sources: { ...sourceOptionsFrom(env), cacheDir: join(settings.home, 'hashes') },
    tools,
  };
}
