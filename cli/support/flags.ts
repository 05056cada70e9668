import { Argument, Option, type Command } from 'commander';
import { SERVED_BY } from '../../domain/artifact/quantization.js';
import { addLabel, addStatuses, submissionId, wholeNumber } from './arguments.js';

// The arguments, flags and words of help that several commands share.

export const EXAMPLE_MODEL = 'HuggingFaceTB/SmolLM2-135M-Instruct';
export const EXAMPLE_ID = 'acme-sft-0412_v1';
export const MODEL_HELP = 'owner/name[@revision], a Hub URL, s3://bucket/prefix, a folder or a .gguf file';

export function idArgument(description = 'a submission id'): Argument {
  return new Argument('<id>', description).argParser(submissionId);
}

export function quantizationOption({ withAuto = true } = {}): Option {
  const description = Object.entries(SERVED_BY)
    .map(([engine, { choices, usual }]) => `for ${engine}: ${choices.join(', ')} (default: ${usual})`)
    .join('; ');
  const auto = withAuto ? '; or auto, to find the smallest that will do' : '';
  return new Option('--quantization <type>', description + auto);
}

export function baseOption(): Option {
  return new Option('--base <model>', 'for an adapter: its base, in place of the one in adapter_config.json');
}

export function sendTokenOption(): Option {
  return new Option('--send-token', "send this shell's HF_TOKEN with it, for a private or gated repo");
}

/** The flags that stand for keys of a submission file. */
export function addRequestOptions(command: Command): Command {
  return command
    .option('--name <name>', 'the repo name of a model on disk, or the model name of one on the Hub')
    .addOption(baseOption())
    .addOption(quantizationOption())
    .option('--hardware <class>', "one of the operator's hardware classes")
    .option('--label <key=value>', 'a label; may be repeated', addLabel)
    .option('--evaluate-only', 'deactivate it once it is profiled and scored, which submit waits for')
    .option('--skip-profile', 'do not profile it')
    .option('--skip-scoring', 'do not score it for family-friendliness')
    .addOption(sendTokenOption());
}

export function reasonOption(): Option {
  return new Option('--reason <text>', 'why, for the record');
}

export interface WaitOption {
  /** Default: `all` for an evaluation, and otherwise `deployed`. */
  wait?: 'none' | 'deployed' | 'all';
}

export function waitOption(choices = ['none', 'deployed', 'all']): Option {
  const description = 'how long to watch: by default until deployed; all adds the profile and the score';
  return new Option('--wait <until>', description).choices(choices);
}

export function waitUntilDoneOption(): Option {
  return new Option('--wait <until>', 'how long to watch it').choices(['none', 'done']).default('done');
}

export function statusFilter(): Option {
  const description = 'only these statuses; may be repeated or separated by commas';
  return new Option('--status <status>', description).argParser(addStatuses);
}

export function labelFilter(): Option {
  return new Option('--label <key=value>', 'only those with this label; may be repeated').argParser(addLabel);
}

export function limitOption(): Option {
  return new Option('--limit <count>', 'at most this many (default: all)').argParser(wholeNumber(1));
}
