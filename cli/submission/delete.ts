import type { DeletionReceipt } from '../../client/api.js';
import { isOpen } from '../../domain/submission/status.js';
import type { CommandDefinition } from '../support/command.js';
import type { Context } from '../support/context.js';
import type { ExitCode } from '../support/exit.js';
import { EXAMPLE_ID } from '../support/flags.js';
import { withIdSuggestion } from '../support/lookup.js';
import { oneLine } from '../support/view/text.js';
import { Failures } from './failures.js';
import { isSelection, select, selectionFlags, type Deed, type SelectionOptions } from './selection.js';

export const deleteCommand: CommandDefinition = {
  name: 'delete',
  summary: 'Delete ended submissions, with all that is stored about them',
  examples: [EXAMPLE_ID, '--label run=0412', '--status failed,cancelled --yes'],
  flags: selectionFlags,
  handler: remove,
};

const DELETION: Deed = {
  verb: 'delete',
  appliesTo: ({ status }) => !isOpen(status),
  warning: 'Their logs, results and comparisons go too, and this cannot be undone.',
  removesMatches: true,
};

async function remove(context: Context, named: string[], options: SelectionOptions): Promise<ExitCode> {
  const selects = isSelection(named, options);
  const client = await context.connect();
  const failures = new Failures(context);
  const documents: unknown[] = [];
  for (const id of selects ? await select(context, client, options, DELETION) : named) {
    try {
      const receipt = await withIdSuggestion(context, client, id, client.delete(id));
      context.terminal.print(oneLine(receiptText(receipt)));
      documents.push(receipt);
    } catch (error) {
      documents.push(failures.report(id, error));
    }
  }
  context.terminal.result(named.length === 1 ? documents[0] : documents);
  return failures.exitCode;
}

function receiptText({ submission_id: id, outcome, deleted_by, also_deleted }: DeletionReceipt): string {
  if (outcome === 'unchanged') return `${id} has already been deleted, by ${deleted_by}.`;
  return `Deleted ${id}${also_deleted.length > 0 ? `, and with it ${also_deleted.join(', ')}` : ''}.`;
}
