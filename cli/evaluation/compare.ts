import { Refusal } from '../../domain/support/errors.js';
import type { RequestFlags } from '../submission/request/build.js';
import type { CommandDefinition } from '../support/command.js';
import type { Context } from '../support/context.js';
import type { ExitCode } from '../support/exit.js';
import { baseOption, quantizationOption, sendTokenOption } from '../support/flags.js';
import { onServerOption, withUploads, type UploadOption } from '../upload/index.js';
import { addEvaluationOptions, REPORT_HELP, type EvaluationFlags } from './flags.js';
import type { Model } from './models.js';

type CompareFlags = EvaluationFlags &
  UploadOption &
  Pick<RequestFlags, 'base' | 'quantization' | 'hardware' | 'sendToken'> & {
    on: string;
    baseline?: string;
    report?: string;
    file?: string;
  };

export const compareCommand: CommandDefinition = {
  name: 'compare',
  summary: 'Say which model to ship, by your own examples',
  examples: [
    './out/checkpoint-* --on tickets.jsonl --baseline production',
    './out --on tickets --report comparison.md',
  ],
  flags: (command) =>
    addEvaluationOptions(
      command.argument(
        '<models...>',
        "ids, aliases, or what submit takes. A trainer's folder stands for each of its checkpoints",
      ),
    )
      .option('--baseline <model>', 'the one to beat')
      .option('--report <file>', REPORT_HELP)
      .option('-f, --file <file>', 'a submission file, with settings for the models that are submitted')
      .addOption(baseOption())
      .addOption(quantizationOption())
      .option('--hardware <class>', "one of the operator's hardware classes")
      .addOption(sendTokenOption())
      .addOption(onServerOption()),
  handler: compare,
};

async function compare(context: Context, words: string[], flags: CompareFlags): Promise<ExitCode> {
  const { evaluationRequestOf } = await import('./request.js');
  const { modelsIn, reused } = await import('./models.js');
  const { concluded } = await import('./conclusion.js');
  const { base, quantization, hardware, sendToken, file, onServer } = flags;
  const prepare = await evaluationRequestOf(context, flags);
  let connecting: ReturnType<Context['connect']> | undefined;
  const connect = (): ReturnType<Context['connect']> => (connecting ??= context.connect({ start: true }));

  const settings = { quantization, hardware, sendToken, file, onServer };
  const baseline =
    flags.baseline === undefined ? [] : await modelsIn(context, flags.baseline, { ...settings, all: false }, connect);
  const found: Model[] = [...baseline];
  for (const word of words) found.push(...(await modelsIn(context, word, { ...settings, base, all: true }, connect)));
  // A glob may also match the baseline.
  const nameOf = (model: Model): string => (typeof model === 'string' ? model : model.model_repo);
  const models = found.filter((model, at) => found.findIndex((other) => nameOf(other) === nameOf(model)) === at);
  if (models.length < 2)
    throw new Refusal(`That is one model. Give another or a --baseline, or use \`${context.slipway} evaluate\`.`);

  const client = await connect();
  const request = await prepare(client);
  const requests = models.filter((model) => typeof model !== 'string');
  if (quantization === 'auto') for (const each of requests) each.evaluate_on ??= [request];
  const begun = await withUploads(context, client, requests, { onServer }, async () => {
    const all = await reused(client, models);
    return client.startComparison({ ...request, models: all.slice(baseline.length), baseline: baseline[0] && all[0] });
  });
  return concluded(context, client, begun, flags.report);
}
