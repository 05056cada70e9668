import { execFile } from 'node:child_process';
import { stat, statfs } from 'node:fs/promises';
import { totalmem } from 'node:os';
import { dirname } from 'node:path';
import { promisify } from 'node:util';

/** All that one engine could have: the machine's or the container's memory, and with CUDA the GPUs' too. */
export async function memoryForEngines(cuda: boolean): Promise<number> {
  const memory = Math.min(totalmem(), process.constrainedMemory() || Infinity);
  if (!cuda) return memory;
  const args = ['--query-gpu=memory.total', '--format=csv,noheader,nounits'];
  const gpus = await promisify(execFile)('nvidia-smi', args, { timeout: 10_000 }).catch(() => ({ stdout: '' }));
  return (gpus.stdout.match(/\d+/g) ?? []).reduce((sum, mebibytes) => sum + Number(mebibytes) * 2 ** 20, memory);
}

/** The disk that a folder is on, or will be. */
export async function diskOf(folder: string): Promise<{ device: number; free: number }> {
  const stats = await stat(folder).catch(() => undefined);
  if (!stats) return diskOf(dirname(folder));
  const { bavail, bsize } = await statfs(folder);
  return { device: stats.dev, free: bavail * bsize };
}
