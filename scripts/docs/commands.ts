import type { Command } from 'commander';
import { COMMAND_GROUPS } from '../../cli/commands.js';
import { createProgram } from '../../cli/program.js';
import type { Definition } from '../../cli/support/command.js';

/** Every command's help, as Markdown. */
export function commandReference(): string {
  const program = createProgram({ version: 'any', stdout: process.stdout, stderr: process.stderr }, async () => {});
  const groups = Object.entries(COMMAND_GROUPS).flatMap(([heading, definitions]) => [
    `## ${heading}`,
    ...definitions.flatMap((definition) => describe(program, definition, 'slipway')),
  ]);
  return ['## Flags of every command', flagList(program), ...groups].join('\n\n');
}

function describe(parent: Command, definition: Definition, parentPath: string): string[] {
  const { name, summary, examples } = definition;
  const command = parent
    .createHelp()
    .visibleCommands(parent)
    .find((each) => each.name() === name);
  if (!command) return [];
  const path = `${parentPath} ${name}`;
  const opening = [`${parent.parent ? '####' : '###'} \`${path}\``, `${summary}.`];
  if ('subcommands' in definition) {
    return [...opening, ...definition.subcommands.flatMap((each) => describe(command, each, path))];
  }
  const lines = examples.map((example) => `${path} ${example}`.trim());
  return [...opening, ['```sh', ...lines, '```'].join('\n'), flagList(command)];
}

function flagList(command: Command): string {
  const help = command.createHelp();
  const item = (term: string, description: string): string => `- \`${term}\`: ${description.replaceAll('"', '`')}`;
  const items = command.registeredArguments.map((argument) => {
    const name = argument.name() + (argument.variadic ? '...' : '');
    return item(argument.required ? `<${name}>` : `[${name}]`, help.argumentDescription(argument));
  });
  for (const option of command.options) {
    items.push(item(option.flags, help.optionDescription(option) + (option.mandatory ? ' (required)' : '')));
  }
  return items.join('\n');
}
