import { CommanderError } from 'commander';
import { ApiError, UnreachableError } from '../../client/api.js';
import { InvalidInput, messageOf, Outage, Refusal, type Fault } from '../../domain/support/errors.js';

/** The last two are what a shell reports for SIGINT and SIGPIPE. */
export const EXIT = { done: 0, failed: 1, usage: 2, unreachable: 3, interrupted: 130, pipeClosed: 141 } as const;
export type ExitCode = (typeof EXIT)[keyof typeof EXIT];

/** The command worked, but what it ran or checked did not. */
export class RunFailed extends Error {
  override readonly name = 'RunFailed';
}

/** The user pressed Ctrl-C. The message, if any, says what goes on without them. */
export class Interrupted extends Error {
  override readonly name = 'Interrupted';
}

export interface Problem {
  exit: ExitCode;
  code: string;
  message: string;
  faults?: Fault[];
}

/** The one place where an error becomes an exit code and a message. */
export function explain(error: unknown, env: NodeJS.ProcessEnv): Problem {
  const message = messageOf(error);
  if (error instanceof ApiError) return explainAnswer(error, env);
  if (error instanceof CommanderError) {
    return { exit: EXIT.usage, code: 'usage', message: message.replace(/^error: /, '') };
  }
  if (error instanceof InvalidInput) return { exit: EXIT.usage, code: 'invalid_input', message, faults: error.faults };
  if (error instanceof Refusal) return { exit: EXIT.usage, code: 'refused', message };
  if (error instanceof UnreachableError) return { exit: EXIT.unreachable, code: 'unreachable', message };
  if (error instanceof Outage) return { exit: EXIT.unreachable, code: 'outage', message };
  if (error instanceof Interrupted) return { exit: EXIT.interrupted, code: 'interrupted', message };
  if (error instanceof RunFailed) return { exit: EXIT.failed, code: 'failed', message };
  const trace = env.SLIPWAY_DEBUG && error instanceof Error ? error.stack : undefined;
  return { exit: EXIT.failed, code: 'error', message: trace ?? message };
}

function explainAnswer({ status, code, message, faults }: ApiError, env: NodeJS.ProcessEnv): Problem {
  let exit: ExitCode = EXIT.usage;
  if (status >= 500) exit = status === 500 ? EXIT.failed : EXIT.unreachable;
  if (status === 401 && env.SLIPWAY_URL) {
    return { exit, code, message: `${env.SLIPWAY_URL} does not accept the key in SLIPWAY_API_KEY.` };
  }
  const unsaid = faults.filter((fault) => !message.includes(fault.message));
  const lines = unsaid.map((fault) => `  ${fault.key ? `${fault.key}: ` : ''}${fault.message}`);
  return { exit, code, message: [message, ...lines].join('\n'), ...(faults.length > 0 && { faults }) };
}
