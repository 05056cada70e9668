import type { CommandDefinition } from '../support/command.js';
import type { Context } from '../support/context.js';
import { EXAMPLE_ID, idArgument } from '../support/flags.js';
import { lookUp } from '../support/lookup.js';

export const statusCommand: CommandDefinition = {
  name: 'status',
  summary: "Show a submission's record",
  examples: [EXAMPLE_ID, `${EXAMPLE_ID} --json | jq .latency_check`],
  flags: (command) => command.addArgument(idArgument()),
  handler: status,
};

async function status(context: Context, id: string): Promise<void> {
  const { recordDetails } = await import('./view/record.js');
  const record = await lookUp(context, await context.connect(), id);
  context.terminal.result(record, (colors) => recordDetails(record, colors));
}
