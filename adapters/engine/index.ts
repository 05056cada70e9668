import { ENGINES, type EngineName } from '../../domain/workload/engines.js';
import type { Engine, Engines } from './engine.js';

/** By its folder's name, so that the domain's list, which may import no adapter, is the only one. */
export async function createEngine(name: EngineName): Promise<Engine> {
  const file = `./${name}/index.js`;
  const folder = (await import(file)) as { default: new () => Engine };
  return new folder.default();
}

export async function createEngines(): Promise<Engines> {
  const engines: Partial<Engines> = {};
  for (const name of ENGINES) {
    const engine = await createEngine(name);
    if (Object.values(engines).some(({ program }) => program === engine.program)) {
      throw new Error(`The engine ${name} has another engine's program, ${engine.program}. Give it one of its own.`);
    }
    engines[name] = engine;
  }
  return engines as Engines;
}
