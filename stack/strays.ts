// A deleted home takes with it the records of its processes. Each also names the home in its environment.
import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { signalIfPresent } from '../adapters/system/processes.js';
import { statePath } from './state.js';

const TIMEOUT_MS = 30_000;

/** For the environment of each of the stack's processes. SLIPWAY_HOME would not do: the user's shell has it too. */
export function markOf(home: string): { SLIPWAY_STACK_STATE: string } {
  return { SLIPWAY_STACK_STATE: `${statePath(home)}/` };
}

/** Kills the home's stack, engines and jobs, but for this process and its parent. Returns whether there were any. */
export async function killStrays(home: string): Promise<boolean> {
  const marks = [
    `SLIPWAY_STACK_STATE=${markOf(home).SLIPWAY_STACK_STATE}`,
    `LAUNCH_FOLDER=${join(home, 'workloads')}/`,
  ];
  // Again until none is found, since a worker may have started one more in its last moment.
  for (let any = false, deadline = performance.now() + TIMEOUT_MS; ; any = true) {
    const pids = marked(marks).filter((pid) => pid !== process.pid && pid !== process.ppid);
    if (pids.length === 0) return any;
    if (performance.now() > deadline) throw new Error(`Process ${pids[0]} does not end, even on SIGKILL.`);
    // The group too, for a child that has written over its environment.
    for (const target of pids.flatMap((pid) => [-pid, pid])) signalIfPresent(target, 'SIGKILL');
    await sleep(20);
  }
}

/** The processes with a variable that begins as one of `marks` does. */
function marked(marks: string[]): number[] {
  if (process.platform === 'linux') {
    const pids = readdirSync('/proc').filter((name) => /^\d+$/.test(name));
    return pids
      .filter((pid) => variablesOf(pid).some((text) => marks.some((mark) => text.startsWith(mark))))
      .map(Number);
  }
  const options = { env: {}, encoding: 'utf8', maxBuffer: Infinity } as const;
  const lines = execFileSync('/bin/ps', ['-xEww', '-o', 'pid=,command='], options).split('\n');
  return lines.filter((line) => marks.some((mark) => line.includes(` ${mark}`))).map((line) => parseInt(line, 10));
}

function variablesOf(pid: string): string[] {
  try {
    // In a container the same path is another home.
    if (readlinkSync(`/proc/${pid}/ns/mnt`) !== readlinkSync('/proc/self/ns/mnt')) return [];
    return readFileSync(`/proc/${pid}/environ`, 'utf8').split('\0');
  } catch {
    // It has ended, or is another user's.
    return [];
  }
}
