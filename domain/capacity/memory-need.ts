import { z } from 'zod';
import type { Inspection } from '../checkpoint/inspection.js';

/** The engine's code and working buffers. */
const ENGINE_OVERHEAD_BYTES = 250e6;
const MOST_PROMPT_CACHE_BYTES = 500e6;

export const memoryNeed = z.object({
  total: z.number().describe('Bytes that the engine needs: the weights, the caches and its own code'),
  weights: z.number(),
  cache: z.number().nullable().describe('The key-value cache of all slots. null if the headers do not say'),
  prompt_cache: z.number().optional().describe("llama.cpp's room for the chats that have lost their slot"),
});
export type MemoryNeed = z.output<typeof memoryNeed>;

/** An estimate from the headers alone. `tokens` is the context of all the engine's slots together. */
export function memoryNeedOf(
  { artifact_bytes: weights, model }: Pick<Inspection, 'artifact_bytes' | 'model'>,
  tokens: number,
  keepsPrompts = false,
  overhead = ENGINE_OVERHEAD_BYTES,
): MemoryNeed {
  const cache = model.cache_bytes_per_token === null ? null : model.cache_bytes_per_token * tokens;
  const prompt_cache = keepsPrompts ? Math.min(cache ?? 0, MOST_PROMPT_CACHE_BYTES) : 0;
  return { total: weights + (cache ?? 0) + prompt_cache + overhead, weights, cache, prompt_cache };
}
