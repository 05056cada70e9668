import type { Status } from '../../domain/submission/status.js';
import type { Context } from '../support/context.js';
import { recordList } from './view/list.js';

interface ListOptions {
  status?: Status[];
  label?: Record<string, string>;
  limit?: number;
}

export async function list(context: Context, { status, label, limit }: ListOptions): Promise<void> {
  const { terminal, slipway, host } = context;
  const client = await context.connect();
  const records = await client.list({ status, labels: label, limit });
  if (records.length > 0 || terminal.json)
    terminal.result(records, (colors) => recordList(records, colors, Date.now(), host.stdout.columns || Infinity));
  else if (status || label) terminal.note('No submission matches.');
  else terminal.note(`There are no submissions yet. Make one with \`${slipway} submit MODEL\`.`);
}
