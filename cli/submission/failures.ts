import type { Context } from '../support/context.js';
import { EXIT, explain, Interrupted, type ExitCode, type Problem } from '../support/exit.js';

/** For a command that goes on past a submission that fails. Its exit code is the highest of theirs. */
export class Failures {
  exitCode: ExitCode = EXIT.done;

  constructor(private readonly context: Context) {}

  /** Prints the error, and returns its entry for `--json`. */
  report(id: string, error: unknown): { submission_id: string; error: Omit<Problem, 'exit'> } {
    if (error instanceof Interrupted) throw error;
    const { exit, ...problem } = explain(error, this.context.host.env);
    if (exit > this.exitCode) this.exitCode = exit;
    this.context.terminal.error(problem.message.includes(id) ? problem.message : `${id}: ${problem.message}`);
    return { submission_id: id, error: problem };
  }
}
