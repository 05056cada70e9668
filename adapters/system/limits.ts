import type { Amounts } from '../../domain/capacity.js';
import type { SettingsFile } from '../../domain/settings.js';
import { memoryForEngines } from './room.js';

export type Limits = Amounts & { memory: number };

/** What all engines together may have. Whoever allows one model more memory than the machine has, means it. */
export async function localLimits(
  { capacity, engine }: Pick<SettingsFile, 'capacity' | 'engine'>,
  hasCuda: () => Promise<boolean>,
): Promise<Limits> {
  const memory = capacity.memory ?? Math.max(engine.memory ?? 0, await memoryForEngines(await hasCuda()));
  return { ...(capacity.engines !== undefined && { engines: capacity.engines }), memory };
}
