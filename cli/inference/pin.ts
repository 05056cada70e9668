import type { CommandDefinition } from '../support/command.js';
import type { Context } from '../support/context.js';
import { EXAMPLE_ID, idArgument } from '../support/flags.js';
import { withIdSuggestion } from '../support/lookup.js';
import { oneLine } from '../support/view/text.js';

export const pinCommand: CommandDefinition = {
  name: 'pin',
  summary: 'Protect a model from deactivation and teardown',
  examples: [EXAMPLE_ID],
  flags: (command) => command.addArgument(idArgument()),
  handler: pinHandler('pin'),
};

export const unpinCommand: CommandDefinition = {
  name: 'unpin',
  summary: "Remove a model's pin",
  examples: [EXAMPLE_ID],
  flags: (command) => command.addArgument(idArgument()),
  handler: pinHandler('unpin'),
};

function pinHandler(action: 'pin' | 'unpin'): (context: Context, id: string) => Promise<void> {
  return async (context, id) => {
    const client = await context.connect();
    const record = await withIdSuggestion(context, client, id, client[action](id));
    const state = record.used_by.length > 0 ? `protected by ${record.used_by.join(', ')}` : 'not protected';
    context.terminal.result(record, () => oneLine(`${id} is ${state}.`));
  };
}
