import type { Observation, Runtime } from '../../adapters/runtime/runtime.js';
import { Refusal } from '../../domain/support/errors.js';
import type { WorkloadRef } from '../../domain/workload/spec.js';
import type { HeartbeatDetails } from '../support/heartbeat-details.js';

type Exit = Extract<Observation, { state: 'exited' }>;

/** Another try tells a broken program from one that lost a race for its port. */
const CRASH_LIMIT = 3;
/** Being killed is no fault of the program's, unless it is the kernel that does it for want of memory. */
const KILL_LIMIT = 10;
const LINES_READ = 1000;
const LINES_SHOWN = 12;
/** A stack trace follows it, and pushes it out of the last lines. */
const CAUSE = /out of memory|CUDA error: /i;

/** Counts a workload's end, once, and returns a crash's last lines. Throws a refusal when starting it again is hopeless. */
export async function allowRestart(
  runtime: Runtime,
  ref: WorkloadRef,
  what: string,
  exit: Exit,
  details: HeartbeatDetails,
): Promise<string> {
  if (details.last_handled_exit !== exit.incarnation) details[exit.crashed ? 'crashes' : 'kills']++;
  details.last_handled_exit = exit.incarnation;
  if (exit.crashed) {
    // llama-server logs from another thread, and on a busy machine may exit before that has written the cause.
    const words = await crashLogOf(runtime, ref);
    if (words.log_length >= details.crash_log.log_length) details.crash_log = words;
  }
  if (details.crashes >= CRASH_LIMIT) throw new Refusal(`${what} ${exit.how}. ${details.crash_log.text}`);
  if (details.kills >= KILL_LIMIT) {
    throw await withLastLines(
      runtime,
      ref,
      `${what} was killed ${KILL_LIMIT} times. The machine may be out of memory.`,
    );
  }
  return exit.crashed ? details.crash_log.text : '';
}

/** After a refusal whose cause may have gone: one more start, whose last lines are then the ones that count. */
export function allowOneMoreStart(details: HeartbeatDetails): void {
  const crash_log = { log_length: -1, text: '' };
  Object.assign(details, { crashes: CRASH_LIMIT - 1, kills: KILL_LIMIT - 1, waited_seconds: 0, crash_log });
}

export async function withLastLines(runtime: Runtime, ref: WorkloadRef, message: string): Promise<Refusal> {
  return new Refusal(`${message} ${(await crashLogOf(runtime, ref)).text}`);
}

async function crashLogOf(runtime: Runtime, ref: WorkloadRef): Promise<HeartbeatDetails['crash_log']> {
  const lines = (await runtime.logs(ref, { last: LINES_READ })).map(({ text }) => text.slice(0, 300)).filter(Boolean);
  return { log_length: lines.length, text: lastWordsIn(lines) };
}

export function lastWordsIn(lines: string[]): string {
  if (lines.length === 0) return 'It printed nothing.';
  const last = lines.slice(-LINES_SHOWN);
  const cause = last.some((line) => CAUSE.test(line)) ? undefined : lines.findLast((line) => CAUSE.test(line));
  return ['Its last lines:', ...(cause ? [cause, '…'] : []), ...last].join('\n');
}
