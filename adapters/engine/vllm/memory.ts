// Left alone, vLLM fills 92% of a card with its cache, and the next engine cannot start.
import type { ServiceRequest } from '../engine.js';

/** Its two Python processes, each of which has 0.95 GB resident with a tiny model on a processor. */
export const OVERHEAD_BYTES = 2e9;
/** It holds one block back, and rounds a context up to whole blocks. A block has up to 256 tokens. */
const SPARE_TOKENS = 512;
const BYTES_IF_UNKNOWN = 1e9;
/** With a cache of a given size, this limits nothing. But vLLM still starts only if that share of the card is free. */
const SHARE_FREE_AT_START = 0.01;
const OWN_SIZE = /(^| )--(gpu[-_]memory[-_]utilization|kv[-_]cache[-_]memory|num[-_]gpu[-_]blocks)/;
const WIDE = /(^| )--dtype[ =]float(32)?( |$)/;

/** Holds an engine that shares its device to the cache that Slipway has planned for it. */
export function memoryFlags({
  shared_memory,
  context_tokens,
  hardware,
}: Pick<ServiceRequest, 'shared_memory' | 'context_tokens' | 'hardware'>): string[] {
  const args = hardware?.args.join(' ') ?? '';
  // The size is each GPU's, and the facts do not say how many of several would hold the same heads.
  if (!shared_memory || OWN_SIZE.test(args) || (hardware?.gpus ?? 1) > 1) return [];
  const { cache, bytes_per_token: each } = shared_memory;
  const planned = each ? Math.max(cache ?? 0, each * context_tokens) + each * SPARE_TOKENS : BYTES_IF_UNKNOWN;
  // The plan is for 16 bits.
  const bytes = WIDE.test(args) ? 2 * planned : planned;
  return ['--kv-cache-memory-bytes', String(bytes), '--gpu-memory-utilization', String(SHARE_FREE_AT_START)];
}
