import { CachedBase } from '../../adapters/source/base-cache/index.js';
import { openSource } from '../../adapters/source/open.js';
import type { SourceOptions } from '../../adapters/source/source.js';
import { readHeader } from '../../application/checkpoint/read.js';
import type { BaseCache } from '../../domain/artifact/convert-job.js';
import { parseSourceRef } from '../../domain/checkpoint/source.js';
import { onTestFinished } from 'vitest';

export const cacheAt = (location: string, size = 1e9): BaseCache => ({ location, size, min_free_disk: 0 });

/** Opens a base's weights as a conversion does: the header from the origin, and then the rest through the cache. */
export async function openCached(model: string, cache: BaseCache, options: SourceOptions) {
  const source = new CachedBase(await openSource(parseSourceRef(model), options), options);
  onTestFinished(() => source.close());
  await readHeader(source, 'model.safetensors');
  const lines: string[] = [];
  source.useCache({ cache: () => cache, log: (line) => lines.push(line) }, 0);
  const reader = (await source.open('model.safetensors'))!;
  const read = async (start = 0, end = reader.size!) => {
    const bytes = Buffer.alloc(end - start);
    return bytes.subarray(0, await reader.read(start, bytes));
  };
  return { lines, read, readAll: () => read().finally(() => source.close()) };
}
