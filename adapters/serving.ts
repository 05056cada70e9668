import { fileURLToPath } from 'node:url';
import type { Engine } from './engine/engine.js';
import { LlamaServer } from './engine/llama-server.js';
import { LocalRuntime } from './runtime/local/index.js';
import type { Runtime } from './runtime/runtime.js';
import type { Settings } from './settings/load.js';
import { createStore } from './store/index.js';
import type { Store } from './store/store.js';
import { ensureTools, type Tools } from './tools/index.js';

export interface ServingAdapters {
  store: Store;
  runtime: Runtime;
  engine: Engine;
  /** Installs llama.cpp on first need. */
  tools: () => Promise<Tools<'llama.cpp'>>;
}

function jobCommand(job: string): string[] {
  return [process.execPath, fileURLToPath(new URL(`../jobs/${job}/main.js`, import.meta.url))];
}

/** The part of `createAdapters` that reaches a model. It opens no records, so a job may use it. */
export function createServing(
  settings: Pick<Settings, 'home' | 'store' | 'engine'>,
  env: NodeJS.ProcessEnv,
): ServingAdapters {
  const tools = (): Promise<Tools<'llama.cpp'>> => ensureTools(['llama.cpp'], { env, onLine: console.error });
  return {
    store: createStore(settings.store, env),
    runtime: new LocalRuntime({
      home: settings.home,
      env,
      commandOf: async (program) => (program === 'llama-server' ? [(await tools()).llama_server] : jobCommand(program)),
    }),
    engine: new LlamaServer(settings.engine),
    tools,
  };
}
