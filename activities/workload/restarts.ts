import type { Observation, Runtime } from '../../adapters/runtime/runtime.js';
import { Refusal } from '../../domain/support/errors.js';
import type { WorkloadRef } from '../../domain/workload/spec.js';
import type { Ledger } from '../support/attempt.js';

type Exit = Extract<Observation, { state: 'exited' }>;

/** Another try tells a broken program from one that lost a race for its port. */
const CRASH_LIMIT = 3;
/** Being killed is no fault of the program's, unless it is the kernel that does it for want of memory. */
const KILL_LIMIT = 10;
const LINES_READ = 1000;
const LINES_SHOWN = 12;

/** Counts a workload's end, once, and returns a crash's last lines. Throws a refusal when starting it again is hopeless. */
export async function allowRestart(
  runtime: Runtime,
  ref: WorkloadRef,
  what: string,
  exit: Exit,
  ledger: Ledger,
): Promise<string> {
  if (ledger.buried !== exit.incarnation) ledger[exit.crashed ? 'crashes' : 'kills']++;
  ledger.buried = exit.incarnation;
  if (exit.crashed) {
    // llama-server logs from another thread, and on a busy machine may exit before that has written the cause.
    const words = await lastWords(runtime, ref);
    if (words.log_length >= ledger.last_words.log_length) ledger.last_words = words;
  }
  if (ledger.crashes >= CRASH_LIMIT) throw new Refusal(`${what} ${exit.how}. ${ledger.last_words.text}`);
  if (ledger.kills >= KILL_LIMIT) {
    throw await withLastLines(
      runtime,
      ref,
      `${what} was killed ${KILL_LIMIT} times. The machine may be out of memory.`,
    );
  }
  return exit.crashed ? ledger.last_words.text : '';
}

/** After a refusal whose cause may have gone: one more start, whose last lines are then the ones that count. */
export function allowOneMoreStart(ledger: Ledger): void {
  const last_words = { log_length: -1, text: '' };
  Object.assign(ledger, { crashes: CRASH_LIMIT - 1, kills: KILL_LIMIT - 1, waited_seconds: 0, last_words });
}

export async function withLastLines(runtime: Runtime, ref: WorkloadRef, message: string): Promise<Refusal> {
  return new Refusal(`${message} ${(await lastWords(runtime, ref)).text}`);
}

async function lastWords(runtime: Runtime, ref: WorkloadRef): Promise<Ledger['last_words']> {
  const lines = (await runtime.logs(ref, { last: LINES_READ })).map(({ text }) => text.slice(0, 300)).filter(Boolean);
  const text = lines.length > 0 ? ['Its last lines:', ...lines.slice(-LINES_SHOWN)].join('\n') : 'It printed nothing.';
  return { log_length: lines.length, text };
}
