import { freemem } from 'node:os';
import { usableCores } from '../../system/cores.js';
import { usableMemory } from '../../system/room.js';
import type { LocalEngine } from './local.js';

/** Only the pinned build may serve at this level: in older ones it also prints prompts. */
export const NAMES_ITS_DEVICES = { LLAMA_ARG_LOG_VERBOSITY: '4' };

/** Reads the weights into huge pages, which a mapped file does not get. */
export const HUGE_PAGES = { LLAMA_ARG_LOAD_MODE: 'none', GLIBC_TUNABLES: 'glibc.malloc.hugetlb=1' };

/** On a Mac, llama.cpp itself counts the performance cores. */
export function threadCount(): number | undefined {
  return process.platform === 'linux' ? usableCores() : undefined;
}

/**
 * llama-server's defaults for this machine, as its variables, so that a flag in a manifest overrides them and a home
 * that moves gets its new machine's. `granted` is the memory of all engines, with this one.
 * docs/reference/engines.md has the measurements.
 */
export function tuningFor(
  { isPinned, gpus }: Pick<LocalEngine, 'isPinned' | 'gpus'>,
  granted: number,
  memory = { all: usableMemory(), free: Math.min(freemem(), process.availableMemory()) },
): Record<string, string> {
  const threads = threadCount();
  const forAny: Record<string, string> = threads ? { LLAMA_ARG_THREADS: String(threads) } : {};
  if (!isPinned) return forAny;
  if (gpus.length > 0) return { ...forAny, ...NAMES_ITS_DEVICES };
  // The kernel can drop a mapped file's pages when memory is short. For huge pages it would have to kill something.
  const hasRoom = process.platform === 'linux' && granted <= memory.all / 2 && memory.free >= memory.all / 2;
  return {
    ...forAny,
    ...NAMES_ITS_DEVICES,
    ...(hasRoom && HUGE_PAGES),
    // Other chats stand still for the length of a batch, and a request that is given up runs to the end of one.
    LLAMA_ARG_BATCH: String(Math.min(512, 64 * Math.max(2, usableCores()))),
    // It would open the model a second time, to see how much of it fits on a GPU.
    LLAMA_ARG_FIT: 'off',
  };
}
