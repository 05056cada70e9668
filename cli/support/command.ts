import { CommanderError, Option, type Command } from 'commander';
import { SERVED_BY } from '../../domain/artifact/quantization.js';
import { submissionId } from './arguments.js';
import type { Context } from './context.js';
import type { ExitCode } from './exit.js';

export type Action = (context: Context) => Promise<ExitCode | void>;
/** It takes the context, then the command's arguments, then its options. */
type Handler = (context: Context, ...args: never[]) => Promise<ExitCode | void>;
export type Define = (
  name: string,
  summary: string,
  usage: string[],
  load: () => Promise<Handler>,
  parent?: Command,
) => Command;

export const MODEL = 'owner/name[@revision], a Hub URL, s3://bucket/prefix, a folder or a .gguf file';
export const QUANTIZATION = Object.entries(SERVED_BY)
  .map(([engine, { choices, usual }]) => `for ${engine}: ${choices.join(', ')} (default: ${usual})`)
  .join('; ');
export const EXAMPLE_MODEL = 'HuggingFaceTB/SmolLM2-135M-Instruct';
export const EXAMPLE_ID = 'acme-sft-0412_v1';

export function definer(program: Command, perform: (action: Action) => Promise<void>): Define {
  return (name, summary, usage, load, parent = program) => {
    const path = parent === program ? name : `${parent.name()} ${name}`;
    return parent
      .command(name)
      .description(summary)
      .addHelpText('after', examples(usage.map((line) => `${path} ${line}`.trim())))
      .exitOverride((error) => {
        if (error.exitCode === 0) throw error;
        throw new CommanderError(error.exitCode, error.code, `${error.message}\nSee \`slipway ${path} --help\`.`);
      })
      .action((...args: unknown[]) => perform(async (context) => (await load())(context, ...(args as never[]))));
  };
}

export function withId(command: Command): Command {
  return command.argument('<id>', 'a submission id', submissionId);
}

export function waitOption(choices = ['none', 'deployed', 'all']): Option {
  const description = 'how long to follow: by default until deployed; all adds the profile and the score';
  return new Option('--wait <until>', description).choices(choices);
}

export function examples(lines: string[]): string {
  return ['', 'Examples:', ...lines.map((line) => `  slipway ${line}`)].join('\n');
}
