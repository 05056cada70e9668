import type { Command } from 'commander';
import { Refusal } from '../../domain/support/errors.js';
import { addEvaluationOptions, type EvaluationFlags } from '../evaluation/flags.js';
import type { CommandDefinition } from '../support/command.js';
import type { Context } from '../support/context.js';
import type { ExitCode } from '../support/exit.js';
import { addRequestOptions, EXAMPLE_MODEL, MODEL_HELP, waitOption, type WaitOption } from '../support/flags.js';
import { warnIfStalled } from '../support/waiting.js';
import { onServerOption, withUploads, type UploadOption } from '../upload/index.js';
import type { RequestFlags } from './request/build.js';

type SubmitFlags = RequestFlags &
  EvaluationFlags &
  WaitOption &
  UploadOption & { file?: string[]; dryRun?: boolean; allCheckpoints?: boolean };

const FILE_HELP = 'a submission file in YAML or JSON, a folder of them, or - for stdin; may be repeated';

export const submitCommand: CommandDefinition = {
  name: 'submit',
  summary: 'Submit a model and watch it until it is deployed',
  examples: [
    EXAMPLE_MODEL,
    './out --name acme/sft-0412 --label run=0412',
    './out --wait all',
    './out --quantization auto --on tickets.jsonl',
    './out --all-checkpoints --evaluate-only',
    '-f submission.yaml --wait none --json',
    '-f sweep/ --evaluate-only',
  ],
  flags: (command) =>
    addEvaluationOptions(
      addRequestOptions(
        command
          .argument('[model]', MODEL_HELP)
          .argument('[files...]', 'further submission files, as a shell glob after -f gives them')
          .option('-f, --file <file>', FILE_HELP, (file: string, files: string[] = []) => [...files, file])
          .addOption(waitOption())
          .option('--all-checkpoints', "submit each checkpoint in a trainer's output folder, labelled with its step"),
      ),
      { isOptional: true },
    )
      .addOption(onServerOption())
      .option('--dry-run', 'print what it would need and do, and submit nothing'),
  handler: submit,
};

async function submit(
  context: Context,
  first: string | undefined,
  rest: string[],
  { wait, dryRun, onServer, allCheckpoints = false, file = [], ...flags }: SubmitFlags,
  command: Command,
): Promise<ExitCode | void> {
  const { buildRequests } = await import('./request/build.js');
  const { namesSubmissions } = await import('./request/files.js');
  const { withCheckpoints } = await import('./request/checkpoints.js');
  const { dryRunBatch, submitBatch } = await import('./request/batch.js');
  const { reportSubmitted } = await import('./watch/conclusion.js');
  const { dryRunText } = await import('./view/dry-run.js');

  const { host, slipway } = context;
  const words = first === undefined ? [] : [first, ...rest];
  // The parser gives -f one word, and the rest of a glob as arguments. Only the line as typed has their order.
  const typed = command.parent?.args ?? [];
  const start = typed.findIndex((word) => /^(-f|--file)/.test(word));
  const globbed = words.filter(
    (word) => file.length > 0 && typed.indexOf(word) > start && namesSubmissions(host, word),
  );
  const [model, ...others] = words.filter((word) => !globbed.includes(word));
  if (model === undefined && file.length === 0) {
    throw new Refusal(`Give a model, or a submission file after -f. See \`${slipway} submit --help\`.`);
  }
  if (others.length > 0) {
    throw new Refusal(`Give one model, not ${model} and ${others[0]}. For a batch, give submission files after -f.`);
  }
  const files = [...file, ...globbed].sort((a, b) => typed.indexOf(a) - typed.indexOf(b));

  let connecting: ReturnType<Context['connect']> | undefined;
  const connect = (): ReturnType<Context['connect']> => (connecting ??= context.connect({ start: true }));
  const { on } = flags;
  if (on === undefined && flags.scorer !== undefined) throw new Refusal('--scorer goes with --on.');
  const prepare =
    on === undefined
      ? undefined
      : await (await import('../evaluation/request.js')).evaluationRequestOf(context, { ...flags, on });
  const built = await buildRequests(host, files, { ...flags, model });
  const refused = dryRun && (Array.isArray(built) || allCheckpoints) ? new Map<object, Refusal>() : undefined;
  const request = await withCheckpoints(context, built, { all: allCheckpoints, onServer, refused }, connect);
  const client = await connect();
  const requests = Array.isArray(request) ? request.map((each) => each.request) : [request];
  const evaluation = await prepare?.(client);
  if (evaluation) for (const each of requests) each.evaluate_on = [evaluation];
  return withUploads(context, client, requests, { onServer, dryRun, refused }, async () => {
    if (Array.isArray(request)) {
      return dryRun ? dryRunBatch(context, client, request, refused) : submitBatch(context, client, request, wait);
    }
    if (!dryRun) return reportSubmitted(context, client, await client.submit(request), wait);
    const found = await warnIfStalled(client, (message) => context.terminal.warn(message), client.dryRun(request));
    context.terminal.result(found, (colors) => dryRunText(found, colors));
  });
}
