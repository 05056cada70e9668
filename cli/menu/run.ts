import type { Command } from 'commander';
import { addLabel } from '../support/arguments.js';
import { EXAMPLE_ID, EXAMPLE_MODEL, MODEL, QUANTIZATION, waitOption, withId, type Define } from '../support/command.js';

const SUBMISSION_FILES = 'a submission file in YAML or JSON, a folder of them, or - for stdin; may be repeated';
const SEND_TOKEN = "send this shell's HF_TOKEN with it, for a private or gated repo";

export function runCommands(program: Command, define: Define): void {
  program.commandsGroup('Run a model:');
  define(
    'quickstart',
    'Start everything, deploy an example model and talk to it',
    ['', './checkpoints/sft-0412'],
    async () => (await import('../stack/quickstart.js')).quickstart,
  ).argument('[model]', `in place of the example: ${MODEL}`);
  define(
    'submit',
    'Submit a model and follow it until it is deployed',
    [
      EXAMPLE_MODEL,
      './out --name acme/sft-0412 --label run=0412',
      './out --wait all',
      './out --evaluate-only',
      '-f submission.yaml --wait none --json',
      '-f sweep/ --evaluate-only',
    ],
    async () => (await import('../submission/submit.js')).submit,
  )
    .argument('[model]', MODEL)
    .argument('[files...]', 'further submission files, as a shell glob after -f gives them')
    .option('-f, --file <file>', SUBMISSION_FILES, (file: string, files: string[] = []) => [...files, file])
    .addOption(waitOption())
    .option('--name <name>', 'the repo name of a model on disk, or the model name of one on the Hub')
    .option('--quantization <type>', QUANTIZATION)
    .option('--hardware <class>', "one of the operator's hardware classes")
    .option('--label <key=value>', 'a label; may be repeated', addLabel)
    .option('--evaluate-only', 'deactivate it once it is profiled and scored; implies --wait all')
    .option('--skip-profile', 'do not profile it')
    .option('--skip-scoring', 'do not score it for family-friendliness')
    .option('--send-token', SEND_TOKEN)
    .option('--dry-run', 'print what it would need and do, and submit nothing');
  withId(
    define(
      'resubmit',
      'Submit the same request again, as the next version',
      [EXAMPLE_ID, `${EXAMPLE_ID} -f changes.yaml --wait all`],
      async () => (await import('../submission/submit.js')).resubmit,
    ),
  )
    .option('-f, --file <file>', 'a submission file with the changes, which are merged into the request')
    .option('--send-token', SEND_TOKEN)
    .addOption(waitOption());
}
