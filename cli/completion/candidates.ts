import type { Argument, Command, Option } from 'commander';
import { SERVED_BY } from '../../domain/artifact/quantization.js';
import { STATUSES } from '../../domain/submission/status.js';
import { addSubmissionId, submissionId } from '../support/arguments.js';

export interface Candidate {
  word: string;
  about?: string;
}

/** What may come next. Paths are the shell's to list, and ids the server's. */
export type Completions = Candidate[] | 'paths' | 'ids';

/** Flags that are checked by something other than commander's `choices`. */
const VALUES: Record<string, () => readonly string[] | Promise<readonly string[]>> = {
  status: () => STATUSES,
  quantization: () => [...new Set(Object.values(SERVED_BY).flatMap(({ choices }) => choices))],
  role: async () => (await import('../../domain/access/keys.js')).ROLES,
};

/** Reads from the program's own definitions what can stand in place of `current`, after the words `before`. */
export async function completionsFor(program: Command, before: string[], current: string): Promise<Completions> {
  const help = program.createHelp();
  let command = program;
  let operands = 0;
  let flagsEnded = false;
  let awaited: Option | undefined;
  const flags = (): Option[] => [...help.visibleOptions(command), ...help.visibleGlobalOptions(command)];
  const takingValue = (word: string): Option | undefined =>
    flags().find(({ long, short, required }) => required && (word === long || word === short));

  for (const word of before) {
    const subcommand = command.commands.find((each) => each.name() === word);
    if (awaited) awaited = undefined;
    else if (flagsEnded) operands++;
    else if (word === '--') flagsEnded = true;
    else if (/^-./.test(word)) awaited = takingValue(word);
    else if (subcommand) command = subcommand;
    // `help` takes the same words as the command that it follows.
    else if (word !== 'help' || command.commands.length === 0) operands++;
  }

  if (awaited) return valuesOf(awaited);
  if (!flagsEnded && current.startsWith('-')) {
    const [, flag] = /^(--[^=]+)=/.exec(current) ?? [];
    if (!flag) return flags().map((each) => ({ word: each.long ?? each.flags, about: each.description }));
    const option = takingValue(flag);
    const values = option ? await valuesOf(option) : [];
    return Array.isArray(values) ? values.map(({ word }) => ({ word: `${flag}=${word}` })) : values;
  }
  if (command.commands.length > 0) {
    const subcommands = operands > 0 ? [] : help.visibleCommands(command);
    return subcommands.map((each) => ({ word: each.name(), about: each.description() }));
  }
  const argument = command.registeredArguments.find(({ variadic }, index) => index === operands || variadic);
  return argument ? valuesOf(argument) : [];
}

async function valuesOf(slot: Argument | Option): Promise<Completions> {
  const words = slot.argChoices ?? (await VALUES[slot.name()]?.());
  if (words) return words.map((word) => ({ word }));
  if (slot.parseArg === submissionId || slot.parseArg === addSubmissionId) return 'ids';
  const label = 'flags' in slot ? slot.flags : slot.name();
  return /\b(file|folder)s?\b/.test(`${label} ${slot.description}`) ? 'paths' : [];
}
