import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, existsSync, mkdirSync, openSync } from 'node:fs';
import { basename, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { SHELL_START_TIME } from '../../system/processes.js';
import type { LaunchDetails } from './launches.js';

export interface LaunchRequest {
  folder: string;
  number: number;
  /** The file whose presence revokes the lease. */
  tombstone: string;
  command: string[];
  env: NodeJS.ProcessEnv;
  /** A folder to empty once the launch is claimed, and to give as TMPDIR. */
  scratch?: string;
  details: LaunchDetails;
}

// The child takes the lock itself, so a worker killed at any moment leaves either nothing or a process on record.
// It looks for the tombstone after claiming, and removal looks for claims after revoking: one always sees the other.
const CHILD = `${SHELL_START_TIME}
draft="$LAUNCH_FOLDER/$$.draft"
(umask 077; echo $$; started $$; echo $PPID; started $PPID; printf '%s\\n' "$LAUNCH_DETAILS") > "$draft" || exit 1
command -p ln "$draft" "$LAUNCH_FOLDER/$LAUNCH_NUMBER.claim" 2> /dev/null; lost=$?
command -p rm -f "$draft"
[ $lost = 0 ] && [ ! -e "$LAUNCH_TOMBSTONE" ] || exit 0
if [ -n "$LAUNCH_SCRATCH" ]; then
  command -p rm -rf "$LAUNCH_SCRATCH" && command -p mkdir "$LAUNCH_SCRATCH" && export TMPDIR="$LAUNCH_SCRATCH" || exit 1
fi
eval "exec $LAUNCH_COMMAND"`;

// A shell costs a megabyte where Node would cost forty. Last, it ends whatever the program left in their group.
const SHELL = `/bin/sh -c "$LAUNCH_CHILD" & child=$!
exec 2> /dev/null
wait $child
echo $? > "$LAUNCH_FOLDER/$child.exit"
kill -s KILL 0`;

/** Returns once launch `number` is claimed, by this child or by a rival's, or the child has given up. */
export async function launch(request: LaunchRequest): Promise<void> {
  const { folder, number, tombstone, command, env, scratch = '', details } = request;
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const log = openSync(join(folder, `${number}.log`), 'a', 0o600);
  const shell = spawn('/bin/sh', ['-c', 'eval "$LAUNCH_SHELL"', 'slipway', basename(folder)], {
    cwd: '/',
    detached: true,
    stdio: ['ignore', log, log],
    env: {
      ...env,
      LAUNCH_SHELL: SHELL,
      LAUNCH_CHILD: CHILD,
      LAUNCH_FOLDER: folder,
      LAUNCH_NUMBER: String(number),
      LAUNCH_TOMBSTONE: tombstone,
      LAUNCH_SCRATCH: scratch,
      LAUNCH_DETAILS: JSON.stringify(details),
      LAUNCH_COMMAND: command.map(quoted).join(' '),
    },
  });
  closeSync(log);
  await once(shell, 'spawn');
  shell.unref();
  const claim = join(folder, `${number}.claim`);
  while (!existsSync(claim) && shell.exitCode === null && shell.signalCode === null) await sleep(2);
}

function quoted(word: string): string {
  return `'${word.replaceAll("'", `'\\''`)}'`;
}
