import { stat, statfs } from 'node:fs/promises';
import { totalmem } from 'node:os';
import { dirname } from 'node:path';
import { nvidiaSmi } from './gpus.js';

/** The machine's memory, or the container's. */
export function usableMemory(): number {
  return Math.min(totalmem(), process.constrainedMemory() || Infinity);
}

/** All that one engine could have: that, and with CUDA the GPUs' too. */
export async function memoryForEngines(cuda: boolean): Promise<number> {
  return (cuda ? await cudaMemory(process.env) : []).reduce((sum, bytes) => sum + bytes, usableMemory());
}

/** The bytes of each NVIDIA card that says. */
export async function cudaMemory(env: NodeJS.ProcessEnv): Promise<number[]> {
  const table = await nvidiaSmi(['--query-gpu=memory.total', '--format=csv,noheader,nounits'], env);
  return (table.match(/\d+/g) ?? []).map((mebibytes) => Number(mebibytes) * 2 ** 20);
}

/** The disk that a folder is on, or will be. */
export async function diskOf(folder: string): Promise<{ device: number; free: number }> {
  const stats = await stat(folder).catch(() => undefined);
  if (!stats) return diskOf(dirname(folder));
  const { bavail, bsize } = await statfs(folder);
  return { device: stats.dev, free: bavail * bsize };
}
