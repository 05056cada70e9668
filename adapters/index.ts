import { join } from 'node:path';
import { openRecords, type Records } from './records/index.js';
import { createServing, type ServingAdapters } from './serving.js';
import type { Settings } from './settings/load.js';
import { sourceOptionsFrom, type SourceOptions } from './source/index.js';

export interface Adapters extends ServingAdapters {
  records: Records;
  sources: SourceOptions;
}

/** The one place where settings choose implementations. */
export async function createAdapters(settings: Settings, env: NodeJS.ProcessEnv): Promise<Adapters> {
  return {
    records: await openRecords(settings.database),
    ...createServing(settings, env),
    sources: { ...sourceOptionsFrom(env), cacheDir: join(settings.home, 'hashes') },
  };
}
