import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { codeOf } from '../../domain/support/errors.js';

/** A pid alone may come to mean a stranger's process. With its start time it cannot. */
export interface ProcessIdentity {
  pid: number;
  started: string;
}

const TICKS_A_SECOND = 100;
let bootId: string | undefined;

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

/** A process's seconds on the processor. On Linux each wait for a page from disk counts as a tick too. 0 once it is gone. */
export function effortOf(pid: number): number {
  if (process.platform !== 'linux')
    return (ps('time=', pid)[0] ?? '0').split(':').reduce((sum, part) => 60 * sum + Number(part), 0);
  const fields = statOf(pid);
  return [9, 11, 12].reduce((sum, index) => sum + Number(fields?.[index] ?? 0), 0) / TICKS_A_SECOND;
}

/** As by SIGSTOP or a debugger. */
export function isStopped(pid: number): boolean {
  return /^t/i.test((process.platform === 'linux' ? statOf(pid) : ps('state=', pid))?.[0] ?? '');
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
  const fields = statOf(pid);
  if (!fields) return [];
  // The main thread shows as a zombie while the others still exit, and until then the process keeps its memory.
  const state = Number(fields[17]) > 1 ? 'R' : fields[0];
  bootId ??= readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim();
  return [state, `${bootId}/${fields[19]}`];
}

function fromPs(pid: number): [state?: string, started?: string] {
  const [state, ...started] = ps('state=,lstart=', pid);
  return [state, started.join(' ')];
}

/** The fields that follow the program's name. */
function statOf(pid: number): string[] | undefined {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
    return stat.slice(stat.lastIndexOf(') ') + 2).split(' ');
  } catch (error) {
    if (codeOf(error) === 'ENOENT' || codeOf(error) === 'ESRCH') return undefined;
    throw error;
  }
}

function ps(columns: string, pid: number): string[] {
  try {
    const env = { PATH: '/bin:/usr/bin', LC_ALL: 'C', TZ: 'UTC' };
    return execFileSync('ps', ['-o', columns, '-p', String(pid)], { env, encoding: 'utf8' })
      .trim()
      .split(/\s+/);
  } catch (error) {
    if ((error as { status?: number }).status === 1) return [];
    throw error;
  }
}

/** Its children, theirs and so on. None where there is no /proc to say. */
export function descendantsOf(pid: number): number[] {
  try {
    const children = readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').split(' ').filter(Boolean).map(Number);
    return children.flatMap((child) => [child, ...descendantsOf(child)]);
  } catch (error) {
    if (codeOf(error) === 'ENOENT' || codeOf(error) === 'ESRCH') return [];
    throw error;
  }
}
