import type { Status } from '../../domain/submission/status.js';
import type { CommandDefinition } from '../support/command.js';
import type { Context } from '../support/context.js';
import { labelFilter, limitOption, statusFilter } from '../support/flags.js';

interface ListOptions {
  status?: Status[];
  label?: Record<string, string>;
  limit?: number;
}

export const listCommand: CommandDefinition = {
  name: 'list',
  summary: 'List submissions, newest first',
  examples: ['', '--status deployed,pending', '--label run=0412 --limit 10 --json'],
  flags: (command) => command.addOption(statusFilter()).addOption(labelFilter()).addOption(limitOption()),
  handler: list,
};

async function list(context: Context, { status, label, limit }: ListOptions): Promise<void> {
  const { recordList } = await import('./view/list.js');
  const { terminal, slipway, host } = context;
  const client = await context.connect();
  const records = await client.list({ status, labels: label, limit });
  if (records.length > 0 || terminal.json)
    terminal.result(records, (colors) => recordList(records, colors, Date.now(), host.stdout.columns || Infinity));
  else if (status || label) terminal.note('No submission matches.');
  else terminal.note(`There are no submissions yet. Make one with \`${slipway} submit MODEL\`.`);
}
