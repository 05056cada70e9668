import type { ApiKey } from '../../client/api.js';
import type { ParentDefinition } from '../support/command.js';
import type { Context } from '../support/context.js';
import { age, oneLine, table } from '../support/view/text.js';

export const keysCommand: ParentDefinition = {
  name: 'keys',
  summary: 'Make, list and revoke API keys',
  examples: ['create ines', 'list'],
  subcommands: [
    {
      name: 'create',
      summary: 'Make a key, and print it once',
      examples: ['ines', 'ops --role admin', 'shop --role inference'],
      flags: (command) =>
        command
          .argument('<developer>', 'whose it is: the developer_uid of its submissions')
          .option('--role <role>', 'admin, developer or inference', 'developer'),
      handler: create,
    },
    { name: 'list', summary: 'List keys', examples: [''], handler: list },
    {
      name: 'revoke',
      summary: 'Revoke a key',
      examples: ['key_5f2c9a01b7e3'],
      flags: (command) => command.argument('<id>', "the key's id"),
      handler: revoke,
    },
  ],
};

async function create(context: Context, developer_uid: string, { role }: Pick<ApiKey, 'role'>): Promise<void> {
  const key = await (await context.connect()).createKey({ developer_uid, role });
  context.terminal.note(`Made ${key.key_id} for ${key.developer_uid}, as ${key.role}. It is shown only this once.`);
  context.terminal.result(key, () => key.api_key);
}

async function list(context: Context): Promise<void> {
  const keys = await (await context.connect()).listKeys();
  const rows = keys.map(({ key_id, developer_uid, role, created_at, revoked_at }) =>
    [key_id, developer_uid, role, age(created_at), revoked_at ? age(revoked_at) : '-'].map(oneLine),
  );
  context.terminal.result(keys, ({ bold }) =>
    table([['ID', 'DEVELOPER', 'ROLE', 'MADE', 'REVOKED'].map(bold), ...rows]),
  );
}

async function revoke(context: Context, id: string): Promise<void> {
  const key = await (await context.connect()).revokeKey(id);
  context.terminal.result(key, () => `Revoked ${oneLine(key.key_id)}.`);
}
