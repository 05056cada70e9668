import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { codeOf } from '../../domain/errors.js';

/** A pid alone may come to mean a stranger's process. With its start time it cannot. */
export interface ProcessIdentity {
  pid: number;
  started: string;
}

/** Defines `started PID` for `/bin/sh`, which prints what `startTimeOf` returns. */
export const SHELL_START_TIME =
  process.platform === 'linux'
    ? `started() { read -r stat < "/proc/$1/stat"; read -r boot < /proc/sys/kernel/random/boot_id; ` +
      `set -- \${stat##*) }; echo "$boot/\${20}"; }`
    : `started() { set -- $(LC_ALL=C TZ=UTC ps -o lstart= -p "$1"); echo "$*"; }`;

/** When a running process started, in a form that only compares. Undefined if it is gone or a zombie. */
export function startTimeOf(pid: number): string | undefined {
  const [state, started] = process.platform === 'linux' ? fromProc(pid) : fromPs(pid);
  return state === undefined || /^[ZX]/.test(state) ? undefined : started;
}

export function isAlive({ pid, started }: ProcessIdentity): boolean {
  return startTimeOf(pid) === started;
}

/** Sends `signal` to a pid, or to a group by its negated id. One that has gone is no error. */
export function signalIfPresent(target: number, signal: NodeJS.Signals): void {
  try {
    process.kill(target, signal);
  } catch (error) {
    if (codeOf(error) !== 'ESRCH') throw error;
  }
}

function fromProc(pid: number): [state?: string, started?: string] {
  let stat: string;
  try {
    stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
  } catch (error) {
    if (codeOf(error) === 'ENOENT' || codeOf(error) === 'ESRCH') return [];
    throw error;
  }
  const fields = stat.slice(stat.lastIndexOf(') ') + 2).split(' ');
  // The main thread shows as a zombie while the others still exit, and until then the process keeps its memory.
  const state = Number(fields[17]) > 1 ? 'R' : fields[0];
  return [state, `${readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim()}/${fields[19]}`];
}

function fromPs(pid: number): [state?: string, started?: string] {
  try {
    const env = { PATH: '/bin:/usr/bin', LC_ALL: 'C', TZ: 'UTC' };
    const output = execFileSync('ps', ['-o', 'state=,lstart=', '-p', String(pid)], { env, encoding: 'utf8' });
    const [state, ...started] = output.trim().split(/\s+/);
    return [state, started.join(' ')];
  } catch (error) {
    if ((error as { status?: number }).status === 1) return [];
    throw error;
  }
}
