import type { CommandDefinition } from '../support/command.js';
import type { Context } from '../support/context.js';

export const capacityCommand: CommandDefinition = {
  name: 'capacity',
  summary: 'Show the limits, what holds each slot, and who waits',
  examples: ['', '--json | jq .claims'],
  handler: capacity,
};

async function capacity(context: Context): Promise<void> {
  const { capacityText } = await import('./view/capacity.js');
  const report = await (await context.connect()).capacity();
  context.terminal.result(report, (colors) => capacityText(report, colors));
}
