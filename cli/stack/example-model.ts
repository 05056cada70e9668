import { join } from 'node:path';
import type { SubmissionInput, SubmissionRecord } from '../../client/api.js';
import { homeOf } from '../../stack/connection.js';
import type { Context } from '../support/context.js';

const HUB_EXAMPLES = ['HuggingFaceTB/SmolLM2-135M-Instruct', 'distilbert/distilgpt2'] as const;

export function hasRandomWeights({ labels }: SubmissionRecord): boolean {
  return labels.weights === 'random';
}

/** The best example that can be had. `earlier` are the quickstart's open submissions, which need no Hub. */
export async function chooseExample(context: Context, earlier: SubmissionRecord[]): Promise<SubmissionInput> {
  const { host, terminal } = context;
  const had = HUB_EXAMPLES.find((model) => earlier.some((record) => record.source === model));
  // A remote server reads the Hub itself, and could not read a checkpoint made here.
  if (had || host.env.SLIPWAY_URL) return { model_repo: had ?? HUB_EXAMPLES[0] };

  const { probeModel } = await import('../../jobs/convert/standalone.js');
  terminal.note('Looking for the example model on the Hugging Face Hub');
  const answers = await Promise.all(HUB_EXAMPLES.map((model) => probeModel(model, host.env)));
  const chosen = HUB_EXAMPLES[answers.indexOf('available')];
  if (chosen) {
    if (chosen !== HUB_EXAMPLES[0]) terminal.note(`${HUB_EXAMPLES[0]} cannot be had, so the example is ${chosen}.`);
    return { model_repo: chosen };
  }

  const why = answers.includes('unreachable')
    ? 'The Hugging Face Hub is out of reach.'
    : `The Hugging Face Hub gave neither ${HUB_EXAMPLES.join(' nor ')}.`;
  terminal.warn(`${why}\nThe same pipeline will run on a tiny generated checkpoint with random weights.`);
  const folder = join(homeOf(host.env), 'examples', 'tiny-random-weights');
  if (!earlier.some((record) => record.source === folder)) {
    const { writeTinyCheckpoint } = await import('../../jobs/tiny-checkpoint/index.js');
    await writeTinyCheckpoint(folder);
  }
  return { model_repo: folder, model_name: 'Tiny example (random weights)', labels: { weights: 'random' } };
}
