import type { ApiKey } from '../../client/api.js';
import type { Context } from '../support/context.js';
import { age, oneLine, table } from '../support/view/text.js';

export async function create(context: Context, developer_uid: string, { role }: Pick<ApiKey, 'role'>): Promise<void> {
  const key = await (await context.connect()).createKey({ developer_uid, role });
  context.terminal.note(`Made ${key.key_id} for ${key.developer_uid}, as ${key.role}. It is shown only this once.`);
  context.terminal.result(key, () => key.api_key);
}

export async function list(context: Context): Promise<void> {
  const keys = await (await context.connect()).listKeys();
  const rows = keys.map(({ key_id, developer_uid, role, created_at, revoked_at }) =>
    [key_id, developer_uid, role, age(created_at), revoked_at ? age(revoked_at) : '-'].map(oneLine),
  );
  context.terminal.result(keys, ({ bold }) =>
    table([['ID', 'DEVELOPER', 'ROLE', 'MADE', 'REVOKED'].map(bold), ...rows]),
  );
}

export async function revoke(context: Context, id: string): Promise<void> {
  const key = await (await context.connect()).revokeKey(id);
  context.terminal.result(key, () => `Revoked ${oneLine(key.key_id)}.`);
}
