import type { MeasureFlags } from '../measurement/measure.js';
import type { CommandDefinition } from '../support/command.js';
import type { Context } from '../support/context.js';
import { EXAMPLE_ID, idArgument, waitUntilDoneOption } from '../support/flags.js';

export const profileCommand: CommandDefinition = {
  name: 'profile',
  summary: 'Measure throughput and latency at rising concurrency',
  examples: [EXAMPLE_ID, `${EXAMPLE_ID} --wait none`, `${EXAMPLE_ID} --json | jq .throughput_3p7s`],
  flags: (command) => command.addArgument(idArgument()).addOption(waitUntilDoneOption()),
  handler: profile,
};

async function profile(context: Context, id: string, { wait }: MeasureFlags): Promise<void> {
  const { measure } = await import('../measurement/measure.js');
  const { profileDetails } = await import('./view/details.js');
  await measure(context, { kind: 'profile', id, wait, resultText: profileDetails });
}
