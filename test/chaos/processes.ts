import { readdirSync, readFileSync, readlinkSync } from 'node:fs';

export type Program = 'engine' | 'convert' | 'fetch' | 'load';

export interface Process {
  pid: number;
  /** Undefined for anything else, such as the shell that waits for a program. */
  program?: Program;
  /** Whose workload it is part of. A conversion is no one submission's. */
  submission?: string;
  workload?: string;
  pod?: string;
  args: string;
}

/**
 * The live processes that name `home` or write their output under it, or else the jobs and engines in pods. This is the
 * kernel's account and not Slipway's.
 */
export function processesUnder(home: string, { inPods = false } = {}): Process[] {
  return readdirSync('/proc')
    .filter((name) => /^\d+$/.test(name))
    .flatMap((pid) => {
      const args = argsOf(Number(pid));
      const program = programOf(args);
      const place = args && (inPods ? program && inPod(pid) : inHome(pid, args, home));
      if (!place) return [];
      const [, name, version] = /^(.*)-(v\d+)(-profiler|-load)?$/.exec(place.workload ?? '') ?? [];
      return { pid: Number(pid), program, submission: name && `${name}_${version}`, ...place, args };
    });
}

function inHome(pid: string, args: string, home: string) {
  const output = unlessGone(() => readlinkSync(`/proc/${pid}/fd/1`));
  return (args.includes(home) || output.startsWith(home)) && { workload: /\/workloads\/([\w-]+)\./.exec(output)?.[1] };
}

function inPod(pid: string) {
  const pod = /(?:^|\0)HOSTNAME=([^\0]+)/.exec(unlessGone(() => readFileSync(`/proc/${pid}/environ`, 'utf8')))?.[1];
  return pod && { pod, workload: /^(convert-[0-9a-f]+|.*?-v\d+(-profiler|-load)?)-/.exec(pod)?.[1] };
}

export function folderOf(pid: number) {
  return unlessGone(() => readlinkSync(`/proc/${pid}/cwd`));
}

/** A process that has ended has no arguments, even before it is reaped. */
export function isStillThere({ pid, args }: Process) {
  return argsOf(pid) === args;
}

/** In clock ticks. Unlike its age, this says how far it has got on a busy machine too. */
export function workOf({ pid }: Process) {
  const stat = unlessGone(() => readFileSync(`/proc/${pid}/stat`, 'utf8'));
  const [user = 0, system = 0] = stat.slice(stat.lastIndexOf(')')).split(' ').slice(12, 14).map(Number);
  return user + system;
}

/** Returns whether the signal reached it alive. */
export function signalTo(target: Process, signal: NodeJS.Signals) {
  return isStillThere(target) && unlessGone(() => String(process.kill(target.pid, signal))) !== '';
}

export function kill(target: Process) {
  return signalTo(target, 'SIGKILL');
}

function programOf(args: string) {
  if (/llama-server --model /.test(args)) return 'engine';
  return /jobs\/(convert|fetch|load)\/main\.js/.exec(args)?.[1] as Program | undefined;
}

function argsOf(pid: number) {
  return unlessGone(() => readFileSync(`/proc/${pid}/cmdline`, 'utf8')).replaceAll('\0', ' ');
}

function unlessGone(read: () => string) {
  try {
    return read();
  } catch {
    return '';
  }
}
