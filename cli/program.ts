import { Command } from 'commander';
import type { Host } from './support/context.js';
import { arenaCommands } from './menu/arena.js';
import { changeCommands } from './menu/change.js';
import { definer, EXAMPLE_MODEL, examples, type Action } from './support/command.js';
import { lookCommands } from './menu/look.js';
import { measureCommands } from './menu/measure.js';
import { operateCommands } from './menu/operate.js';
import { runCommands } from './menu/run.js';
import { serveCommands } from './menu/serve.js';
import { shellCommands } from './menu/shell.js';

const GROUPS = [
  runCommands,
  serveCommands,
  measureCommands,
  arenaCommands,
  lookCommands,
  changeCommands,
  operateCommands,
  shellCommands,
];

const FOOTER = `
Environment:
  SLIPWAY_HOME      where state is kept (default: ~/.slipway)
  SLIPWAY_URL       a remote server to use in place of the local stack
  SLIPWAY_API_KEY   that server's key
  HF_TOKEN          for gated and private Hub repos

Exit codes:
  0 done, 1 the run failed, 2 bad usage or input, 3 the service is unreachable`;

/** Declares every command. A command's code is loaded only when it runs, which keeps the quick ones quick. */
export function createProgram(host: Host, perform: (action: Action) => Promise<void>): Command {
  const program = new Command('slipway')
    .description('Takes a language-model checkpoint to a checked endpoint, and back to nothing.')
    .version(host.version, '-V, --version', 'print the version')
    .option('--json', 'print one JSON document on stdout, and progress on stderr')
    .option('--config <file>', 'settings file (default: $SLIPWAY_HOME/slipway.yaml)')
    .helpOption('-h, --help', 'show help')
    .configureHelp({ showGlobalOptions: true, subcommandTerm: (command) => command.name() })
    .configureOutput({
      writeOut: (text) => host.stdout.write(text),
      writeErr: (text) => host.stderr.write(text),
      outputError: () => undefined,
    })
    .exitOverride()
    .addHelpText('after', examples(['quickstart', `submit ${EXAMPLE_MODEL}`, 'help submit']) + '\n' + FOOTER);

  const define = definer(program, perform);
  for (const declare of GROUPS) declare(program, define, perform);
  program.helpCommand('help [command]', 'Show help and examples for a command');

  return program;
}
