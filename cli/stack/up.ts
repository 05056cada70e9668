import type { SlipwayClient } from '../../client/api.js';
import { messageOf, Refusal } from '../../domain/support/errors.js';
import type { CommandDefinition } from '../support/command.js';
import type { Context } from '../support/context.js';
import { oneLine, table } from '../support/view/text.js';
import { retryWhileEngineRestarts } from '../support/waiting.js';

export const upCommand: CommandDefinition = {
  name: 'up',
  summary: 'Start the local stack, and bring deployed models back',
  examples: ['', '--config ./slipway.yaml', '--json | jq -r .api_key'],
  handler: up,
};

export const downCommand: CommandDefinition = {
  name: 'down',
  summary: 'Stop the local stack and its models',
  examples: [''],
  handler: down,
};

async function up(context: Context): Promise<void> {
  const stack = await import('../../stack/index.js');
  const { localConnection } = await import('../../stack/connection.js');
  const { clientFor } = await import('../support/connect.js');
  const { config, host, terminal, slipway } = context;
  const { env } = host;
  if (env.SLIPWAY_URL && env.SLIPWAY_URL !== localConnection(env)?.url) {
    throw new Refusal('SLIPWAY_URL names a remote server. Unset it to run the local stack.');
  }
  const info = await stack.up({ config, env, onLine: (line) => terminal.note(line) });
  const models = await awaitModels(context, clientFor(info));

  const rows = [
    ['API', info.url],
    ['Console', `${slipway} open`],
    ['API key', `${slipway} up --json prints it`],
    ['Temporal', info.temporal_address],
    ['Temporal UI', info.temporal_ui],
    ['Models', models],
  ];
  const shown = rows.flatMap(([name = '', value]) => (value ? [[name, oneLine(value)]] : []));
  terminal.result(info, ({ green }) => `Slipway is ${green('up')}.\n${table(shown, '  ')}`);
}

/** A model that does not come back is a warning: the stack itself is up, and it keeps trying. */
async function awaitModels({ terminal, slipway }: Context, client: SlipwayClient): Promise<string | undefined> {
  const all = await client.list({ status: ['deployed'] });
  const deployed = all.filter(({ sleep }) => !sleep);
  const checks = deployed.map(async ({ submission_id: id }) => {
    try {
      await retryWhileEngineRestarts(
        () => client.checkModel(id),
        () => terminal.note(`Bringing ${id} back`),
      );
      return true;
    } catch (error) {
      terminal.warn(`${id} is not back: ${messageOf(error)}\nSee \`${slipway} logs ${id}\`.`);
      return false;
    }
  });
  const ready = (await Promise.all(checks)).filter(Boolean).length;
  const asleep = all.length > deployed.length ? `, and ${all.length - deployed.length} asleep` : '';
  return all.length > 0 ? `${ready} of ${deployed.length} ready${asleep}` : undefined;
}

async function down({ host, terminal }: Context): Promise<void> {
  const stack = await import('../../stack/index.js');
  const outcome = await stack.down({ env: host.env, onLine: (line) => terminal.note(line) });
  terminal.result(outcome, () => (outcome.was_running ? 'Slipway is down.' : 'Slipway was not running.'));
}
