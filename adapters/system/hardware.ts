import { execFile } from 'node:child_process';
import { availableParallelism, cpus, totalmem } from 'node:os';
import { promisify } from 'node:util';
import type { Hardware } from '../../domain/profile.js';
import type { Accelerator } from '../tools/index.js';

const NVIDIA_SMI_TIMEOUT_MS = 20_000;

/** This machine, as an engine with that accelerator sees it. */
export async function describeHardware(
  accelerator: Accelerator,
  env: NodeJS.ProcessEnv = process.env,
): Promise<Hardware> {
  const processor = cpus()[0]?.model.trim() || process.arch;
  const gpus = accelerator === 'cuda' ? await cudaDevices(env) : accelerator === 'metal' ? [processor] : [];
  const gpu_counts: Record<string, number> = {};
  for (const name of gpus) gpu_counts[name] = (gpu_counts[name] ?? 0) + 1;
  const memory = Math.min(totalmem(), process.constrainedMemory() || Infinity);
  return { processor, cores: availableParallelism(), memory, gpu_counts };
}

/** The names of the devices that CUDA shows to a program. None if nvidia-smi cannot tell. */
async function cudaDevices(env: NodeJS.ProcessEnv): Promise<string[]> {
  const listing = promisify(execFile)('nvidia-smi', ['-L'], { env, timeout: NVIDIA_SMI_TIMEOUT_MS });
  const { stdout } = await listing.catch(() => ({ stdout: '' }));
  const devices: { index?: string; name: string; uuid: string }[] = [];
  let card = '';
  for (const [, index, name = '', uuid = ''] of stdout.matchAll(/^(?:GPU (\d+):)? +(.+?) \(UUID: (\S+)\)/gm)) {
    // A slice of a card is listed under it, as in "MIG 1g.10gb Device 0:".
    if (index !== undefined) card = name;
    devices.push({ index, uuid, name: index === undefined ? `${card} ${name.replace(/ +Device.*/, '')}` : name });
  }
  if (env.CUDA_VISIBLE_DEVICES === undefined) return devices.flatMap(({ index, name }) => (index ? name : []));

  const visible: string[] = [];
  for (const entry of env.CUDA_VISIBLE_DEVICES.split(',').map((each) => each.trim())) {
    const device = devices.find(({ index, uuid }) => index === entry || (entry.length > 4 && uuid.startsWith(entry)));
    // CUDA reads the list as far as its first invalid entry.
    if (!device) break;
    visible.push(device.name);
  }
  return visible;
}
