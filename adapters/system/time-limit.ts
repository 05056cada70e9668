import { createContext, Script, type Context } from 'node:vm';

const call = new Script('work()');
let context: Context | undefined;

/** Throws ERR_SCRIPT_EXECUTION_TIMEOUT when the time is up. Only a script's timeout can interrupt code that never yields. */
export function withinTime<Result>(timeoutMs: number, work: () => Result): Result {
  context ??= createContext({});
  context.work = work;
  try {
    return call.runInContext(context, { timeout: timeoutMs }) as Result;
  } finally {
    context.work = undefined;
  }
}
