import { CommanderError, type Command } from 'commander';
import type { Context } from './context.js';
import type { ExitCode } from './exit.js';

export type Action = (context: Context) => Promise<ExitCode | void>;

interface Described {
  name: string;
  /** One line, for the help, shell completion and the reference. */
  summary: string;
  /** What follows the command's name in each example. */
  examples: string[];
}

export interface CommandDefinition extends Described {
  hidden?: boolean;
  /** Declares the arguments and flags. */
  flags?: (command: Command) => Command;
  /** Takes the context, then each argument, then the flags' values. */
  handler: (context: Context, ...args: never[]) => Promise<ExitCode | void>;
}

/** A command such as `alias`, which only has subcommands. */
export interface ParentDefinition extends Described {
  subcommands: CommandDefinition[];
}

export type Definition = CommandDefinition | ParentDefinition;

export function addCommand(parent: Command, definition: Definition, perform: (action: Action) => Promise<void>): void {
  const { name, summary, examples } = definition;
  const path = parent.parent ? `${parent.name()} ${name}` : name;
  const command = parent
    .command(name, { hidden: 'hidden' in definition && definition.hidden })
    .description(summary)
    .addHelpText('after', examplesText(examples.map((line) => `${path} ${line}`.trim())));
  if ('subcommands' in definition) {
    for (const subcommand of definition.subcommands) addCommand(command, subcommand, perform);
    return;
  }
  definition.flags?.(command);
  command
    .exitOverride((error) => {
      if (error.exitCode === 0) throw error;
      throw new CommanderError(error.exitCode, error.code, `${error.message}\nSee \`slipway ${path} --help\`.`);
    })
    .action((...args: unknown[]) => perform((context) => definition.handler(context, ...(args as never[]))));
}

export function examplesText(lines: string[]): string {
  return ['', 'Examples:', ...lines.map((line) => `  slipway ${line}`)].join('\n');
}
