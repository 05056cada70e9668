import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import type { MemoryNeed } from '../../../domain/capacity/memory-need.js';
import { MIB } from '../../../domain/parsing/limits.js';
import { formatBytes } from '../../../domain/support/figures.js';

/** Sizes in bytes. Both are 0 for a card that is too full for CUDA to start on it. */
export interface ListedGpu {
  backend: string;
  name: string;
  memory: number;
  free: number;
}

/** What llama.cpp leaves free on each GPU when it fits a model. */
const MARGIN = 1024 * MIB;
const LISTING_TIMEOUT_MS = 60_000;

/** From the output of `llama-server --list-devices`. */
export function gpusIn(output: string): ListedGpu[] {
  const [, list = ''] = output.split('Available devices:');
  return [...list.matchAll(/^ {2}([A-Za-z]+)\d*: (.*) \((\d+) MiB, (\d+) MiB free/gm)]
    .map(([, backend = '', name = '', all, free]) => ({
      backend,
      name,
      memory: Number(all) * MIB,
      free: Number(free) * MIB,
    }))
    .filter(({ backend }) => backend !== 'BLAS');
}

/** The GPUs as an engine that started now would find them. None if the program fails. */
export async function gpusNow(server: string, env: NodeJS.ProcessEnv): Promise<ListedGpu[]> {
  const call = promisify(execFile)(server, ['--list-devices'], { env, timeout: LISTING_TIMEOUT_MS });
  return gpusIn((await call.catch(() => ({ stdout: '' }))).stdout);
}

/** Whether CUDA's cards would take no layer. llama.cpp would still work on them, and may abort for want of memory. */
export function areFull(gpus: ListedGpu[]): boolean {
  return gpus.length > 0 && gpus.every(({ backend, free }) => backend === 'CUDA' && free < MARGIN);
}

/** Why the GPUs would not hold all of one more engine. */
export function whyNoRoom(gpus: ListedGpu[], { total, prompt_cache = 0 }: MemoryNeed): string | undefined {
  const room = gpus.reduce((sum, { free }) => sum + Math.max(0, free - MARGIN), 0);
  // The prompt cache is in the host's memory.
  const need = total - prompt_cache;
  if (gpus.length === 0 || need <= room) return undefined;
  return `It needs ${formatBytes(need)} of GPU memory, and there is room for ${formatBytes(room)}.`;
}
