import type { CommandDefinition } from '../support/command.js';
import type { Context } from '../support/context.js';
import { EXAMPLE_ID, idArgument } from '../support/flags.js';
import { withIdSuggestion } from '../support/lookup.js';
import { oneLine } from '../support/view/text.js';
import { warnIfStalled } from '../support/waiting.js';

export const wakeCommand: CommandDefinition = {
  name: 'wake',
  summary: "Start a sleeping model's engine ahead of its next request",
  examples: [EXAMPLE_ID],
  flags: (command) => command.addArgument(idArgument()),
  handler: wake,
};

async function wake(context: Context, id: string): Promise<void> {
  const { terminal } = context;
  const client = await context.connect();
  const waking = withIdSuggestion(context, client, id, client.wake(id));
  const record = await warnIfStalled(client, (message) => terminal.warn(message), waking);
  terminal.result(record, () => oneLine(`${id} is awake.`));
}
