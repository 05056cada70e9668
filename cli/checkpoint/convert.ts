import type { BaseCache, JobLine } from '../../domain/artifact/convert-job.js';
import { Refusal } from '../../domain/support/errors.js';
import type { CommandDefinition } from '../support/command.js';
import type { Context } from '../support/context.js';
import { Interrupted } from '../support/exit.js';
import { baseOption, EXAMPLE_MODEL, MODEL_HELP, quantizationOption } from '../support/flags.js';
import type { Progress } from '../support/view/progress.js';
import { duration, oneLine, printable } from '../support/view/text.js';

export const convertCommand: CommandDefinition = {
  name: 'convert',
  summary: 'Convert a model to GGUF, with no stack',
  examples: [`${EXAMPLE_MODEL} --out ./smol`, './checkpoints/sft-0412 --out ./sft-0412-gguf'],
  flags: (command) =>
    command
      .argument('<model>', MODEL_HELP)
      .requiredOption('--out <place>', 'a folder or s3://bucket/prefix for the model and manifest.json')
      .addOption(baseOption())
      .addOption(quantizationOption({ withAuto: false })),
  handler: convert,
};

async function convert(
  { host, terminal, config }: Context,
  model: string,
  options: { out: string; base?: string; quantization?: string },
): Promise<void> {
  const { submissionRequest } = await import('../../domain/submission/request.js');
  const { buildRequest } = await import('../submission/request/build.js');
  const { absolutePath } = await import('../support/model-path.js');
  const { LiveLines } = await import('../support/view/live.js');
  const { progressBar, progressText, progressThrottle } = await import('../support/view/progress.js');
  const request = submissionRequest.parse(buildRequest(host, { ...options, model }));
  const out = options.out.includes('://')
    ? options.out.replace(/(?<=[^/:])\/+$/, '')
    : absolutePath(options.out, host.cwd);
  const { convertStandalone } = await import('../../jobs/convert/standalone.js');

  const started = Date.now();
  const passes = progressThrottle();
  const { colors } = terminal;
  let progress: Progress | undefined;
  let storing = false;
  const live = terminal.live
    ? new LiveLines(terminal.stream, ({ spinner, columns }) =>
        progress ? [`${colors.cyan(spinner)} ${progressBar(progress, columns - 2, colors)}`] : [],
      )
    : undefined;
  const onLine = (line: JobLine): void => {
    if (line.type === 'log') {
      if (live) live.keep(printable(line.message));
      else terminal.print(printable(line.message));
    } else if (line.type === 'progress') {
      progress = line;
      storing = true;
      if (!live && passes('convert', line, Date.now())) terminal.print(progressText(line));
    }
  };

  const signal = host.catchInterrupt();
  const { quantization } = request;
  if (quantization === 'auto') throw new Refusal('convert needs a named quantization. Only a submission can try them.');
  const baseCache = async (): Promise<BaseCache | undefined> =>
    (await import('../../stack/config.js')).homeBaseCache(config, host.env);
  const job = {
    model: request.model_repo,
    base: request.base_model,
    baseCache,
    quantization,
    out,
    env: host.env,
    signal,
    onLine,
  };
  const manifest = await convertStandalone(job)
    .catch((error: unknown) => {
      throw signal.aborted ? new Interrupted(stopped(out, storing)) : error;
    })
    .finally(() => {
      progress = undefined;
      live?.close();
    });
  const seconds = duration((Date.now() - started) / 1000);
  terminal.result(manifest, () => `Wrote ${oneLine(out)}/${manifest.file} and its manifest.json in ${seconds}.`);
}

function stopped(out: string, storing: boolean): string {
  const stop = 'Stopped before the model was written.';
  if (!storing) return stop;
  const kept = out.includes('://')
    ? `The upload to ${oneLine(out)} stays open, and its parts take up storage until it is finished or aborted.`
    : `The finished parts stay in ${oneLine(out)}/.slipway-partial.`;
  return `${stop} ${kept} Run the same command to go on from there.`;
}
