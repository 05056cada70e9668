import { z } from 'zod';
import type { Inspection } from './inspection.js';

/** The engine's code and working buffers. */
const ENGINE_OVERHEAD_BYTES = 250e6;

export const memoryNeed = z.object({
  total: z.number().describe('Bytes that the engine needs: the weights, the cache and 250 MB'),
  weights: z.number(),
  cache: z.number().nullable().describe('The key-value cache of all slots. null if the headers do not say'),
});
export type MemoryNeed = z.output<typeof memoryNeed>;

/** An estimate from the headers alone. `tokens` is the context of all the engine's slots together. */
export function memoryNeedOf(
  { artifact_bytes: weights, model }: Pick<Inspection, 'artifact_bytes' | 'model'>,
  tokens: number,
): MemoryNeed {
  const cache = model.cache_bytes_per_token === null ? null : model.cache_bytes_per_token * tokens;
  return { total: weights + (cache ?? 0) + ENGINE_OVERHEAD_BYTES, weights, cache };
}
