import { setTimeout as sleep } from 'node:timers/promises';
import { Argument, type Command } from 'commander';
import type { CommandDefinition } from '../support/command.js';
import type { Context } from '../support/context.js';
import { oneLine } from '../support/view/text.js';
import type { Candidate } from './candidates.js';

const SHELLS = ['bash', 'zsh', 'fish'] as const;
const TIMEOUT_MS = 2000;
const MAX_IDS = 200;

export const completionCommand: CommandDefinition = {
  name: 'completion',
  summary: 'Print the script that completes commands, flags and ids in a shell',
  examples: [
    'bash > ~/.local/share/bash-completion/completions/slipway',
    'zsh > "${fpath[1]}/_slipway"',
    'fish > ~/.config/fish/completions/slipway.fish',
  ],
  flags: (command) => command.addArgument(new Argument('<shell>', 'which shell').choices(SHELLS)),
  handler: completion,
};

export const completeCommand: CommandDefinition = {
  name: '__complete',
  summary: "Answer a shell's completion script",
  examples: ['-- status acme'],
  hidden: true,
  flags: (command) => command.argument('[word...]'),
  handler: complete,
};

async function completion({ terminal }: Context, shell: (typeof SHELLS)[number]): Promise<void> {
  const { SCRIPTS } = await import('./scripts.js');
  terminal.result({ shell, script: SCRIPTS[shell] }, () => SCRIPTS[shell]);
}

/** Answers a shell's script. The last word is the one being typed. */
async function complete(context: Context, words: string[], _flags: unknown, command: Command): Promise<void> {
  const { completionsFor } = await import('./candidates.js');
  const before = words.slice(0, -1);
  const current = words.at(-1) ?? '';
  const completions = await completionsFor(command.parent!, before, current);
  if (completions === 'paths') return context.terminal.print(':paths');
  const candidates =
    completions === 'ids' ? (await ids(context, current)).filter(({ word }) => !before.includes(word)) : completions;
  for (const { word, about = '' } of candidates) {
    if (word.startsWith(current)) context.terminal.print(`${word}\t${oneLine(about)}`);
  }
}

/** None, unless a server that is already running answers soon: the user's prompt is frozen meanwhile. */
function ids(context: Context, typed: string): Promise<Candidate[]> {
  const ask = async (): Promise<Candidate[]> => {
    const client = await context.connect();
    const { submissions } = await client.page({ q: typed || undefined, limit: MAX_IDS });
    return (
      submissions
        .map(({ submission_id, status }) => ({ word: submission_id, about: status }))
        // Bash puts a candidate on the command line unquoted.
        .filter(({ word }) => /^[\w.-]+$/.test(word))
    );
  };
  return Promise.race([ask().catch(() => []), sleep(TIMEOUT_MS, [], { ref: false })]);
}
