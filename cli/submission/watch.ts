import type { CommandDefinition } from '../support/command.js';
import type { Context } from '../support/context.js';
import { EXAMPLE_ID, idArgument, waitOption } from '../support/flags.js';
import { lookUp } from '../support/lookup.js';

export const watchCommand: CommandDefinition = {
  name: 'watch',
  summary: 'Watch a run, and exit as submit does',
  examples: [EXAMPLE_ID, `${EXAMPLE_ID} --wait all`],
  flags: (command) => command.addArgument(idArgument()).addOption(waitOption(['deployed', 'all'])),
  handler: watch,
};

async function watch(context: Context, id: string, { wait }: { wait?: 'deployed' | 'all' }): Promise<void> {
  const { followToEnd } = await import('./watch/conclusion.js');
  const client = await context.connect();
  await followToEnd(context, client, await lookUp(context, client, id), wait);
}
