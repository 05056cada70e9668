import { existsSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { constants } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf } from '../../../domain/support/errors.js';
import { isAlive, signalIfPresent, type ProcessIdentity } from '../../system/processes.js';
import type { Observation } from '../runtime.js';

// A workload's folder holds, for its Nth launch:
//   N.claim    written by the child itself, and only if no rival has: this is the lock
//   N.log      the program's output
//   N.log.1    the end of what a service's log held when it was last emptied
//   N.stopped  `slipway down` ended it, which is no death
//   PID.exit   the exit status, from the shell that waits for the program
// and also:
//   scratch/   a job's TMPDIR
//   artifact/  a service's copy of an artifact whose store is not on this disk

export interface LaunchDetails {
  owner: string;
  port?: number;
  api_key?: string;
}

export interface Launch extends LaunchDetails {
  number: number;
  program: ProcessIdentity;
  /** The waiting shell, which leads the process group. */
  shell: ProcessIdentity;
}

const TERM_GRACE_MS = 1000;
const KILL_WAIT_MS = 30_000;
const LAUNCHES_KEPT = 2;
const OUTSIDE_SIGNALS = ['SIGKILL', 'SIGTERM', 'SIGINT', 'SIGHUP', 'SIGQUIT'];

/** Undefined if the file or folder is not there, as when a workload is removed while it is being read. */
export function unlessMissing<Result>(read: () => Result): Result | undefined {
  try {
    return read();
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return undefined;
    throw error;
  }
}

export function lastLaunchNumber(folder: string): number {
  const claims = (unlessMissing(() => readdirSync(folder)) ?? []).filter((file) => file.endsWith('.claim'));
  return Math.max(0, ...claims.map((file) => parseInt(file, 10)));
}

/** Only the last launch can be running, because one begins only after the one before has ended. */
export function lastLaunch(folder: string, number = lastLaunchNumber(folder)): Launch | undefined {
  const claim = unlessMissing(() => readFileSync(join(folder, `${number}.claim`), 'utf8'));
  const [pid, started = '', shellPid, shellStarted = '', details, end] = claim?.split('\n') ?? [];
  // A power cut can leave a claim empty. Its process went with the power.
  if (details === undefined || end === undefined) return undefined;
  return {
    ...(JSON.parse(details) as LaunchDetails),
    number,
    program: { pid: Number(pid), started },
    shell: { pid: Number(shellPid), started: shellStarted },
  };
}

/** Keeps the folder of a service that is started again and again from growing. */
export function forgetOldLaunches(folder: string, last: number): void {
  const files = unlessMissing(() => readdirSync(folder)) ?? [];
  const old = files.filter(
    (file) => /^\d+\.(claim|log|stopped)/.test(file) && parseInt(file, 10) <= last - LAUNCHES_KEPT,
  );
  const launches = old
    .filter((file) => file.endsWith('.claim'))
    .flatMap((file) => lastLaunch(folder, parseInt(file, 10)) ?? []);
  const exits = launches.map(({ program }) => `${program.pid}.exit`);
  for (const file of [...exits, ...old]) rmSync(join(folder, file), { force: true });
}

/** The shell outlives the program by the moment that it takes to write the exit status. */
export function isRunning(launch: Launch): boolean {
  return isAlive(launch.program) || isAlive(launch.shell);
}

/** Numbers begin again if the folder is lost, so the number alone would not do. */
export function incarnationOf({ number, program }: Launch): string {
  return `${number}-${program.pid}`;
}

export function observeFolder(folder: string): Observation {
  const launch = lastLaunch(folder);
  if (!launch) return { state: 'absent' };
  const incarnation = incarnationOf(launch);
  if (isRunning(launch)) return { state: 'running', incarnation };
  if (existsSync(join(folder, `${launch.number}.stopped`))) return { state: 'absent' };

  const status = parseInt(unlessMissing(() => readFileSync(join(folder, `${launch.program.pid}.exit`), 'utf8')) ?? '');
  if (Number.isNaN(status)) return { state: 'exited', incarnation, crashed: false, how: 'was killed' };
  const signal = Object.entries(constants.signals).find(([, number]) => number === status - 128)?.[0];
  return signal
    ? { state: 'exited', incarnation, crashed: !OUTSIDE_SIGNALS.includes(signal), how: `was ended by ${signal}` }
    : { state: 'exited', incarnation, crashed: status !== 0, how: `exited with code ${status}` };
}

/** Returns once the launch is seen to be gone. */
export async function stopLaunch(launch: Launch): Promise<void> {
  const began = performance.now();
  // While one member lives, the group's id cannot pass to a stranger.
  if (!isRunning(launch)) return;
  signalIfPresent(-launch.shell.pid, 'SIGTERM');
  while (isRunning(launch)) {
    const waited = performance.now() - began;
    if (waited > TERM_GRACE_MS) signalIfPresent(-launch.shell.pid, 'SIGKILL');
    if (waited > KILL_WAIT_MS) throw new Error(`Process ${launch.program.pid} is still there after SIGKILL`);
    await sleep(10);
  }
  try {
    // A child of the program's that is frozen has not seen the first signal.
    signalIfPresent(-launch.shell.pid, 'SIGKILL');
  } catch (error) {
    // What a Mac says of a group that has only zombies left.
    if (codeOf(error) !== 'EPERM') throw error;
  }
}
