import type { AliasMove } from '../../client/api.js';
import type { Context } from '../support/context.js';
import { suggesting } from '../support/lookup.js';
import { age, oneLine, table } from '../support/view/text.js';

interface Why {
  reason?: string;
}

export async function set(context: Context, name: string, id: string, { reason }: Why): Promise<void> {
  const client = await context.connect();
  report(context, await suggesting(context, client, id, client.setAlias(name, id, { reason })));
}

export async function rollback(context: Context, name: string, { reason }: Why): Promise<void> {
  report(context, await (await context.connect()).rollBackAlias(name, { reason }));
}

export async function remove(context: Context, name: string, { reason }: Why): Promise<void> {
  report(context, await (await context.connect()).removeAlias(name, { reason }));
}

export async function list(context: Context): Promise<void> {
  const moves = await (await context.connect()).listAliases();
  const rows = moves.map(({ name, submission_id, time, actor }) => [name, submission_id ?? '-', age(time), actor]);
  context.terminal.result(moves, ({ bold }) =>
    rows.length > 0
      ? table([['ALIAS', 'MODEL', 'SINCE', 'BY'].map(bold), ...rows.map((row) => row.map(oneLine))])
      : `There are no aliases. Make one with \`${context.slipway} alias set production ID\`.`,
  );
}

export async function history(context: Context, name: string): Promise<void> {
  const moves = await (await context.connect()).aliasHistory(name);
  const rows = moves.map(({ time, action, submission_id, actor, reason }) =>
    [age(time), action, submission_id ?? '-', actor, reason ?? ''].map(oneLine),
  );
  context.terminal.result(moves, ({ bold }) => table([['WHEN', 'ACTION', 'MODEL', 'BY', 'REASON'].map(bold), ...rows]));
}

export function pinCommand(action: 'pin' | 'unpin'): (context: Context, id: string) => Promise<void> {
  return async (context, id) => {
    const client = await context.connect();
    const record = await suggesting(context, client, id, client[action](id));
    const state = record.used_by.length > 0 ? `protected by ${record.used_by.join(', ')}` : 'not protected';
    context.terminal.result(record, () => oneLine(`${id} is ${state}.`));
  };
}

function report({ terminal }: Context, move: AliasMove): void {
  const { name, submission_id, previous } = move;
  const where = submission_id ? `leads to ${submission_id}` : 'is removed';
  terminal.result(move, () => oneLine(`${name} ${where}.${previous ? ` It led to ${previous} before.` : ''}`));
}
