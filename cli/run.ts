import { resolve } from 'node:path';
import { CommanderError } from 'commander';
import type { Connect, Context, Host } from './support/context.js';
import { EXIT, explain, type ExitCode } from './support/exit.js';
import { createProgram } from './program.js';
import { Terminal } from './support/view/terminal.js';

const connectToServer: Connect = async (context, options) =>
  (await import('./support/connect.js')).connect(context, options);

/** Runs one command line, and returns its exit code. It never throws. */
export async function run(argv: string[], host: Host, connect: Connect = connectToServer): Promise<ExitCode> {
  let exitCode: ExitCode = EXIT.done;
  let terminal: Terminal | undefined;
  const slipway = host.env.npm_lifecycle_event ? 'npx slipway' : 'slipway';

  const program = createProgram(host, async (action) => {
    const { json = false, config } = program.opts<{ json?: boolean; config?: string }>();
    terminal = new Terminal(host, json);
    const context: Context = {
      host,
      terminal,
      slipway,
      config: config === undefined ? undefined : resolve(host.cwd, config),
      connect: (options) => connect(context, options),
    };
    exitCode = (await action(context)) ?? EXIT.done;
  });

  try {
    await program.parseAsync(argv, { from: 'user' });
    return exitCode;
  } catch (error) {
    const fromParser = error instanceof CommanderError;
    if (fromParser && error.exitCode === 0) return EXIT.done;
    const { exit, ...problem } = explain(error, host.env);
    terminal ??= new Terminal(host, argv.includes('--json'));
    if (fromParser && error.code === 'commander.help') problem.message = 'Give a command.';
    else if (exit === EXIT.interrupted) terminal.note(problem.message);
    else terminal.error(problem.message);
    terminal.result({ error: problem });
    return exit;
  }
}
