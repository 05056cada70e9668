import { readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { dirname, join } from 'node:path';

/**
 * How many threads can compute at full speed: one for each physical core that this process may run on, within its
 * cgroup's quota. ggml's threads wait for the slowest at each step, so one too many slows them all.
 */
export function usableCores(root = '/'): number {
  const read = readerAt(root);
  return Math.max(1, Math.min(physicalCores(read) ?? availableParallelism(), Math.floor(quotaOf(read))));
}

/** For threads that do not wait for each other: one for each logical processor, or enough to use the cgroup's quota. */
export function usableProcessors(root = '/', processors = availableParallelism()): number {
  return Math.min(processors, Math.ceil(quotaOf(readerAt(root))));
}

type Read = (path: string) => string | undefined;

function readerAt(root: string): Read {
  return (path) => {
    try {
      return readFileSync(join(root, path), 'utf8').trim();
    } catch {
      return undefined;
    }
  };
}

/** Where a processor has efficiency cores too, only its performance cores count. */
function physicalCores(read: Read): number | undefined {
  const allowed = cpusIn(/^Cpus_allowed_list:\s*(\S+)/m.exec(read('proc/self/status') ?? '')?.[1]);
  const performance = cpusIn(read('sys/devices/cpu_core/cpus')).filter((cpu) => allowed.includes(cpu));
  const siblings = (performance.length > 0 ? performance : allowed).flatMap(
    (cpu) => read(`sys/devices/system/cpu/cpu${cpu}/topology/thread_siblings_list`) ?? [],
  );
  return new Set(siblings).size || undefined;
}

/** From a list such as `0-3,8`. */
function cpusIn(list = ''): number[] {
  return [...list.matchAll(/(\d+)(?:-(\d+))?/g)].flatMap(([, first, last = first]) =>
    Array.from({ length: Number(last) - Number(first) + 1 }, (_, index) => Number(first) + index),
  );
}

/** In cores: the smallest of its cgroup's and those above it, under either version of cgroups. */
function quotaOf(read: Read): number {
  let cores = Infinity;
  for (const [, controllers = '', own = '/'] of (read('proc/self/cgroup') ?? '').matchAll(/^\d+:([^:]*):(.*)$/gm)) {
    if (controllers !== '' && !controllers.split(',').includes('cpu')) continue;
    for (let group = own, child = ''; group !== child; child = group, group = dirname(group)) {
      const file = (name: string): string | undefined => read(join('sys/fs/cgroup', controllers, group, name));
      const [quota, period] = file('cpu.max')?.split(' ') ?? [file('cpu.cfs_quota_us'), file('cpu.cfs_period_us')];
      // No limit is written as "max" or -1.
      if (Number(quota) > 0) cores = Math.min(cores, Number(quota) / Number(period));
    }
  }
  return cores;
}
