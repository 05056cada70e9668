import type { Amounts } from '../../domain/capacity/queue.js';
import { gpuLimits } from '../../domain/capacity/hardware.js';
import type { SettingsFile } from '../../domain/settings/file.js';
import { sharesMachine } from '../../domain/workload/runtimes.js';
import { memoryForEngines } from './room.js';

/** What all engines together may have. In a cluster, what the operator does not limit is left to the scheduler. */
export async function limitsOf(
  { runtime, capacity, engine }: Pick<SettingsFile, 'runtime' | 'capacity' | 'engine'>,
  hasCuda: () => Promise<boolean>,
): Promise<Amounts> {
  const { gpus, engines } = capacity;
  let { memory } = capacity;
  // Whoever allows one model more memory than the machine has, means it.
  if (sharesMachine({ runtime })) memory ??= Math.max(engine.memory ?? 0, await memoryForEngines(await hasCuda()));
  return { ...gpuLimits(gpus), ...(engines !== undefined && { engines }), ...(memory !== undefined && { memory }) };
}
