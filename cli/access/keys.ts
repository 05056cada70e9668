import type { Command } from 'commander';
import type { ApiKey, KeyChange } from '../../client/api.js';
import { Refusal } from '../../domain/support/errors.js';
import type { ParentDefinition } from '../support/command.js';
import type { Context } from '../support/context.js';
import { age, oneLine, table } from '../support/view/text.js';

/** Each is false for its `--no-` form. */
interface LimitFlags {
  models?: string[] | false;
  rate?: string | false;
  expires?: string | false;
  mayMove?: string[] | false;
}

const EXAMPLE_KEY = 'key_5f2c9a01b7e3';

const addNames = (text: string, names: string[] | false = []): string[] => [
  ...(names || []),
  ...text.split(/[,\s]+/).filter(Boolean),
];

const limitFlags = (command: Command): Command =>
  command
    .option('--models <names>', 'the only ids and aliases that it may ask, separated by commas', addNames)
    .option('--rate <rate>', 'the most requests to models, such as 10/s, 60/min or 5000/d')
    .option('--expires <when>', 'a date, a time, or a span from now such as 30d')
    .option('--may-move <aliases>', "the aliases that a developer's key may set, roll out and roll back", addNames);

export const keysCommand: ParentDefinition = {
  name: 'keys',
  summary: 'Make, limit, list and revoke API keys',
  examples: ['create ines', 'list'],
  subcommands: [
    {
      name: 'create',
      summary: 'Make a key, and print it once',
      examples: [
        'ines',
        'ops --role admin',
        'shop --models production --rate 600/min',
        'ci --may-move staging --expires 90d',
      ],
      flags: (command) =>
        limitFlags(
          command
            .argument('<developer>', 'whose it is: the developer_uid of its submissions')
            .option('--role <role>', 'admin, developer or inference (default: developer, or with --models inference)'),
        ),
      handler: create,
    },
    {
      name: 'update',
      summary: "Replace or lift some of a key's limits",
      examples: [`${EXAMPLE_KEY} --may-move production`, `${EXAMPLE_KEY} --expires 30d --no-rate`],
      flags: (command) =>
        limitFlags(command.argument('<id>', "the key's id"))
          .option('--no-models', 'let it ask any model')
          .option('--no-rate', 'lift its rate')
          .option('--no-expires', 'let it last')
          .option('--no-may-move', 'let it move no alias'),
      handler: update,
    },
    { name: 'list', summary: 'List keys', examples: [''], handler: list },
    {
      name: 'revoke',
      summary: 'Revoke a key',
      examples: [EXAMPLE_KEY],
      flags: (command) => command.argument('<id>', "the key's id"),
      handler: revoke,
    },
  ],
};

function changeOf({ models, rate, expires, mayMove }: LimitFlags): KeyChange {
  const unlessLifted = <Limit>(given: Limit | false): Limit | null => (given === false ? null : given);
  const may_move = mayMove === false ? [] : mayMove;
  return { models: unlessLifted(models), rate: unlessLifted(rate), expires_at: unlessLifted(expires), may_move };
}

async function create(
  context: Context,
  developer_uid: string,
  flags: LimitFlags & Partial<Pick<ApiKey, 'role'>>,
): Promise<void> {
  const { limitsText } = await import('../../domain/access/text.js');
  const key = await (await context.connect()).createKey({ developer_uid, role: flags.role, ...changeOf(flags) });
  const limits = limitsText(key) && ` (${limitsText(key)})`;
  context.terminal.note(
    `Made ${key.key_id} for ${key.developer_uid}, as ${key.role}${limits}. It is shown only this once.`,
  );
  context.terminal.result(key, () => key.api_key);
}

async function update(context: Context, id: string, flags: LimitFlags): Promise<void> {
  const { limitsText } = await import('../../domain/access/text.js');
  const change = changeOf(flags);
  if (Object.values(change).every((value) => value === undefined))
    throw new Refusal('Give --models, --rate, --expires or --may-move, or one of their --no- forms.');
  const key = await (await context.connect()).updateKey(id, change);
  context.terminal.result(key, () =>
    oneLine(`${key.key_id} of ${key.developer_uid}: ${limitsText(key) || 'no limits'}.`),
  );
}

async function list(context: Context): Promise<void> {
  const { limitsText } = await import('../../domain/access/text.js');
  const keys = await (await context.connect()).listKeys();
  const rows = keys.map((key) => {
    const { key_id, developer_uid, role, created_at, revoked_at } = key;
    return [
      key_id,
      developer_uid,
      role,
      age(created_at),
      revoked_at ? age(revoked_at) : '-',
      limitsText(key) || '-',
    ].map(oneLine);
  });
  context.terminal.result(keys, ({ bold }) =>
    table([['ID', 'DEVELOPER', 'ROLE', 'MADE', 'REVOKED', 'TERMS'].map(bold), ...rows]),
  );
}

async function revoke(context: Context, id: string): Promise<void> {
  const key = await (await context.connect()).revokeKey(id);
  context.terminal.result(key, () => `Revoked ${oneLine(key.key_id)}.`);
}
