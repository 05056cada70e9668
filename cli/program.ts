import { Command } from 'commander';
import { COMMAND_GROUPS } from './commands.js';
import { addCommand, examplesText, type Action } from './support/command.js';
import type { Host } from './support/context.js';
import { EXAMPLE_MODEL } from './support/flags.js';

const FOOTER = `
Environment:
  SLIPWAY_HOME      where state is kept (default: ~/.slipway)
  SLIPWAY_URL       a remote server to use in place of the local stack
  SLIPWAY_API_KEY   that server's key
  HF_TOKEN          for gated and private Hub repos

Exit codes:
  0 done, 1 the run failed, 2 bad usage or input, 3 the service is unreachable`;

export function createProgram(
  host: Pick<Host, 'version' | 'stdout' | 'stderr'>,
  perform: (action: Action) => Promise<void>,
): Command {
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
    .addHelpText('after', examplesText(['quickstart', `submit ${EXAMPLE_MODEL}`, 'help submit']) + '\n' + FOOTER);

  for (const [heading, definitions] of Object.entries(COMMAND_GROUPS)) {
    program.commandsGroup(`${heading}:`);
    for (const definition of definitions) addCommand(program, definition, perform);
  }
  program.helpCommand('help [command]', 'Show help and examples for a command');

  return program;
}
