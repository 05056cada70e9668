import { Argument, type Command } from 'commander';
import type { Action, Define } from '../support/command.js';

export function shellCommands(program: Command, define: Define, perform: (action: Action) => Promise<void>): void {
  const load = (): Promise<typeof import('../completion/completion.js')> => import('../completion/completion.js');
  define(
    'completion',
    'Print the script that completes commands, flags and ids in a shell',
    [
      'bash > ~/.local/share/bash-completion/completions/slipway',
      'zsh > "${fpath[1]}/_slipway"',
      'fish > ~/.config/fish/completions/slipway.fish',
    ],
    async () => (await load()).completion,
  ).addArgument(new Argument('<shell>', 'which shell').choices(['bash', 'zsh', 'fish']));
  program
    .command('__complete', { hidden: true })
    .argument('[word...]')
    .action((words: string[]) => perform(async (context) => (await load()).complete(context, program, words)));
}
