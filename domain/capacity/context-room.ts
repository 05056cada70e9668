// How much context memory allows. It goes by sizes and settings alone, so what else is running changes nothing.
import { formatBytes } from '../support/figures.js';
import { HEADROOM, type HardwareClass } from './hardware.js';
import type { MemoryNeed } from './memory-need.js';

/** Several models, a profiler and a judge share a machine. */
const CACHES_A_MACHINE = 8;
const CACHE_BYTES_IF_UNKNOWN = 1e9;
/** llama.cpp allocates its cache in such steps. */
const STEP = 256;

/** Sizes in bytes, of whatever limits one model. */
export interface Room {
  hardware: HardwareClass;
  engine: { memory?: number; cache_memory?: number };
  /** For all engines together. */
  capacity?: number;
  /** In a cluster there is none. `gpus` has the memory of each that the model would use, if that is known. */
  machine?: { memory: number; gpus: (number | undefined)[] };
}

interface Bound {
  on: 'cache' | 'total';
  bytes: number;
  /** What sets it, and how to raise it. */
  name: string;
}

/** The most tokens from `least` to `most` that there is room for, and if that is not `most`, why. */
export function contextWithin(
  room: Room,
  { least, most }: { least: number; most: number },
  needFor: (context: number) => MemoryNeed,
): { tokens: number; limitedBy?: string } {
  if (most <= least) return { tokens: least };
  if (needFor(most).cache === null) {
    return { tokens: least, limitedBy: 'a cache whose size its headers do not give. Set the token limits for more' };
  }
  const bounds = boundsOf(room);
  let limitedBy: string | undefined;
  for (let tokens = most; tokens > least; tokens = (Math.ceil(tokens / STEP) - 1) * STEP) {
    const need = needFor(tokens);
    const passed = bounds.find(({ on, bytes }) => need[on]! > bytes);
    if (!passed) return { tokens, limitedBy };
    limitedBy = passed.name;
  }
  return { tokens: least, limitedBy };
}

function boundsOf(room: Room): Bound[] {
  const { hardware, engine, capacity, machine } = room;
  const gpus = gpuBytesOf(room);
  const own = `hardware.${hardware.name}`;
  const limits: [name: string, bytes: number | undefined][] = [
    ['the setting engine.memory', engine.memory],
    // A class's memory is the host's, and says nothing of what its GPUs hold.
    [`the setting ${own}.memory`, hardware.gpus > 0 ? undefined : hardware.memory],
    [hardware.gpu_memory ? `the setting ${own}.gpu_memory` : "the GPUs' memory", gpus],
    [machine ? 'the memory for all engines' : 'the setting capacity.memory', capacity && capacity / hardware.replicas],
  ];
  const totals = limits.flatMap(([name, bytes]): Bound[] =>
    bytes ? [{ on: 'total', bytes: bytes / HEADROOM, name: `${name} (${formatBytes(bytes)})` }] : [],
  );
  return [...totals, ...cacheBoundOf(room, gpus)];
}

function cacheBoundOf({ hardware, engine, capacity, machine }: Room, gpus: number | undefined): Bound[] {
  const bound = (bytes: number, setting: string): Bound[] => [
    { on: 'cache', bytes, name: `the ${formatBytes(bytes)} that its cache may take. For more, set ${setting}` },
  ];
  if (engine.cache_memory !== undefined) return bound(engine.cache_memory, 'engine.cache_memory higher');
  const hasGpus = machine ? machine.gpus.length > 0 : hardware.gpus > 0;
  const size = hasGpus ? gpus : (machine?.memory ?? hardware.memory);
  if (size === undefined) {
    return bound(CACHE_BYTES_IF_UNKNOWN, `hardware.${hardware.name}.${hasGpus ? 'gpu_memory' : 'memory'}`);
  }
  // A pod's memory and GPUs are its own.
  return machine ? bound(Math.min(size, capacity ?? size) / CACHES_A_MACHINE, 'engine.cache_memory') : [];
}

function gpuBytesOf({ hardware, machine }: Room): number | undefined {
  const sizes = machine?.gpus ?? new Array<undefined>(hardware.gpus).fill(undefined);
  // An unknown size makes the sum NaN.
  return sizes.reduce<number>((sum, size) => sum + (hardware.gpu_memory ?? size ?? NaN), 0) || undefined;
}
