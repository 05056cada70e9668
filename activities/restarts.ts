import type { Observation, Runtime } from '../adapters/runtime/runtime.js';
import { Refusal } from '../domain/errors.js';
import type { WorkloadRef } from '../domain/workload.js';
import type { Ledger } from './attempt.js';

type Exit = Extract<Observation, { state: 'exited' }>;

/** A second try tells a broken program from one that lost a race for its port. */
const CRASH_LIMIT = 2;
/** Being killed is no fault of the program's, unless it is the kernel that does it for want of memory. */
const KILL_LIMIT = 10;
const LAST_LINES = 12;

/** Counts a workload's end, once. Throws a refusal, with its last lines, when starting it again is hopeless. */
export async function allowRestart(
  runtime: Runtime,
  ref: WorkloadRef,
  what: string,
  exit: Exit,
  ledger: Ledger,
): Promise<void> {
  if (ledger.buried !== exit.incarnation) ledger[exit.crashed ? 'crashes' : 'kills']++;
  ledger.buried = exit.incarnation;
  if (ledger.crashes >= CRASH_LIMIT) throw await withLastLines(runtime, ref, `${what} ${exit.how}.`);
  if (ledger.kills >= KILL_LIMIT) {
    throw await withLastLines(
      runtime,
      ref,
      `${what} was killed ${KILL_LIMIT} times. The machine may be out of memory.`,
    );
  }
}

export async function withLastLines(runtime: Runtime, ref: WorkloadRef, message: string): Promise<Refusal> {
  const lines = (await runtime.logs(ref, { last: LAST_LINES })).map(({ text }) => text.slice(0, 300)).filter(Boolean);
  return new Refusal(
    lines.length > 0 ? `${message} Its last lines:\n${lines.join('\n')}` : `${message} It printed nothing.`,
  );
}
