import { join } from 'node:path';
import type { BaseCache } from '../../domain/artifact/convert-job.js';
import { sharesMachine } from '../../domain/workload/runtimes.js';
import type { Settings } from './load.js';

/** Jobs on this machine share the home. Those in a cluster share only the store. */
export function baseCacheOf(settings: Settings, onThisMachine = sharesMachine(settings)): BaseCache | undefined {
  const { base_cache, home, store, min_free_disk } = settings;
  if (!base_cache.enabled) return undefined;
  const location = onThisMachine ? join(home, 'bases') : `${store.replace(/\/+$/, '')}/bases`;
  return { location, size: base_cache.size, min_free_disk };
}
