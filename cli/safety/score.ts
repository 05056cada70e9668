import type { MeasureFlags } from '../measurement/measure.js';
import { isUnderMinimum } from '../measurement/state.js';
import type { CommandDefinition } from '../support/command.js';
import type { Context } from '../support/context.js';
import { EXAMPLE_ID, idArgument, waitUntilDoneOption } from '../support/flags.js';

export const scoreCommand: CommandDefinition = {
  name: 'score',
  summary: 'Measure the family-friendly score',
  examples: [EXAMPLE_ID, `${EXAMPLE_ID} --wait none`, `${EXAMPLE_ID} --json | jq .family_friendly_score`],
  flags: (command) => command.addArgument(idArgument()).addOption(waitUntilDoneOption()),
  handler: score,
};

async function score(context: Context, id: string, { wait }: MeasureFlags): Promise<void> {
  const { measure } = await import('../measurement/measure.js');
  const { requireDeployed } = await import('../submission/watch/success.js');
  const { repliesHint } = await import('../submission/view/results.js');
  const { safetyDetails } = await import('./view/details.js');

  const record = await measure(context, {
    kind: 'safety',
    id,
    wait,
    resultText(scored, colors) {
      const review = repliesHint(scored, context.slipway);
      return safetyDetails(scored, colors) + (review ? `\n\nReview the replies with \`${review}\`.` : '');
    },
  });
  if (record && isUnderMinimum(record)) requireDeployed(record);
}
