import { availableParallelism, cpus } from 'node:os';
import type { Hardware } from '../../domain/profile/record.js';
import { usableMemory } from './room.js';

export function processorName(): string {
  return cpus()[0]?.model.trim() || process.arch;
}

/** This machine, with the GPUs that its engine can use. */
export function describeHardware(gpus: { name: string }[]): Hardware {
  const gpu_counts: Record<string, number> = {};
  for (const { name } of gpus) gpu_counts[name] = (gpu_counts[name] ?? 0) + 1;
  return { processor: processorName(), cores: availableParallelism(), memory: usableMemory(), gpu_counts };
}
