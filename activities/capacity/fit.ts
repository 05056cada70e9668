import { fileURLToPath } from 'node:url';
import { diskOf } from '../../adapters/system/room.js';
import { Refusal } from '../../domain/support/errors.js';
import { formatBytes } from '../../domain/support/figures.js';
import type { HardwareClass } from '../../domain/capacity/hardware.js';
import type { Gate } from '../../domain/submission/run.js';
import type { Inspected } from '../../domain/submission/stored.js';
import { whyNoQualityCheck } from '../../domain/checkpoint/verification.js';
import type { Services } from '../support/services.js';

/** Refuses a model that could not run even with the machine, or its class, to itself. */
export async function refuseIfMemoryIsShort(
  services: Services,
  { memory, slots }: Pick<Inspected, 'memory' | 'slots'>,
  hardware: HardwareClass,
): Promise<void> {
  const { engine, capacity } = services.settings;
  // A class's memory is the host's, and says nothing of what its GPUs hold.
  const sections = { engine, capacity, [`hardware.${hardware.name}`]: hardware.gpus > 0 ? {} : hardware };
  const limits = Object.entries<{ memory?: number }>(sections).map(([name, { memory = Infinity }]) => ({
    name,
    memory,
  }));
  const available = Math.min(...limits.map((limit) => limit.memory), (await services.limits()).memory ?? Infinity);
  const setting = limits.find((limit) => limit.memory === available)?.name;
  if (memory.total <= available) return;
  const cache = memory.cache
    ? `, ${formatBytes(memory.cache + (memory.prompt_cache ?? 0))} of cache for ${slots} slots`
    : '';
  throw new Refusal(
    `It needs about ${formatBytes(memory.total)} of memory (${formatBytes(memory.weights)} of weights${cache}), and ` +
      `${setting ? `the setting ${setting}.memory allows` : 'this machine has'} ${formatBytes(available)}. ` +
      'Choose a smaller quantization, or lower max_input_tokens or engine.slots.',
  );
}

export async function refuseIfDiskIsShort(services: Services, inspected: Inspected, gate: Gate): Promise<void> {
  const { store, settings } = services;
  const { artifact, artifact_bytes, scratch_bytes } = inspected;
  const inFolder = settings.store.startsWith('file:');
  const cached = (await store.manifest(artifact)) !== undefined;
  // The engine's own copy of an artifact in a bucket lies in the home, and so does a job's scratch space.
  const copy = inFolder ? 0 : artifact_bytes;
  // A quality check that was not asked for is left out if there is no room for it.
  const measured = gate.quality_check.enabled === true && !whyNoQualityCheck(inspected, gate.quality_check);
  const forQuality = measured ? qualityScratchBytes(services, inspected) : 0;
  const needs: [folder: string, bytes: number][] = [
    [settings.home, Math.max(cached ? 0 : scratch_bytes, copy + forQuality)],
  ];
  if (inFolder && !cached) needs.push([fileURLToPath(settings.store), artifact_bytes]);
  await refuseUnlessRoom(services, needs, 'Make room, or choose a smaller quantization');
}

export function refuseIfNoRoomForQualityCheck(services: Services, inspected: Inspected): Promise<void> {
  return refuseUnlessRoom(services, [[services.settings.home, qualityScratchBytes(services, inspected)]], 'Make room');
}

/** The unquantized model, the scratch space to make it in, and the job's own copy. The logits are left to the job. */
function qualityScratchBytes({ settings }: Services, { model, scratch_bytes, artifact_bytes }: Inspected): number {
  return 2 * model.num_parameters + scratch_bytes + (settings.store.startsWith('file:') ? 0 : artifact_bytes);
}

async function refuseUnlessRoom(
  { settings }: Services,
  needs: [folder: string, bytes: number][],
  advice: string,
): Promise<void> {
  const byDevice = new Map<number, number>();
  for (const [folder, bytes] of needs.filter(([, bytes]) => bytes > 0)) {
    const { device, free } = await diskOf(folder);
    const total = (byDevice.get(device) ?? 0) + bytes;
    byDevice.set(device, total);
    if (total + settings.min_free_disk <= free) continue;
    throw new Refusal(
      `It needs ${formatBytes(total)} on the disk of ${folder}, which has ${formatBytes(free)} free and must keep ` +
        `${formatBytes(settings.min_free_disk)} (min_free_disk). ${advice}.`,
    );
  }
}
