import { Argument } from 'commander';
import type { AliasMove } from '../../client/api.js';
import { addEvaluationOptions, type EvaluationFlags } from '../evaluation/flags.js';
import type { ParentDefinition } from '../support/command.js';
import type { Context } from '../support/context.js';
import { EXAMPLE_ID, idArgument, reasonOption } from '../support/flags.js';
import { withIdSuggestion } from '../support/lookup.js';
import { age, oneLine, table } from '../support/view/text.js';

interface Flags {
  reason?: string;
}

const nameArgument = (): Argument => new Argument('<name>', 'the alias, such as production');

export const aliasCommand: ParentDefinition = {
  name: 'alias',
  summary: 'Point a lasting name at a model, and roll it back',
  examples: [`set production ${EXAMPLE_ID}`, 'rollback production'],
  subcommands: [
    {
      name: 'set',
      summary: 'Send its traffic to a model',
      examples: [`production ${EXAMPLE_ID}`],
      flags: (command) => command.addArgument(nameArgument()).addArgument(idArgument()).addOption(reasonOption()),
      handler: set,
    },
    {
      name: 'require',
      summary: 'Let it move only to a model that is shown to be no worse',
      examples: ['production --on tickets.jsonl --margin 0.03', 'production --nothing'],
      flags: (command) =>
        addEvaluationOptions(command.addArgument(nameArgument()), { isOptional: true })
          .option('--margin <score>', "how much lower than the incumbent's a score may be (default: 0.05)")
          .option('--nothing', 'lift the requirement'),
      handler: async (context: Context, name: string, flags: EvaluationFlags) =>
        (await import('../evaluation/requirement.js')).requireEvidence(context, name, flags),
    },
    {
      name: 'rollback',
      summary: 'Undo its last move; again, the one before',
      examples: ['production'],
      flags: (command) => command.addArgument(nameArgument()).addOption(reasonOption()),
      handler: rollback,
    },
    {
      name: 'remove',
      summary: 'Remove an alias',
      examples: ['staging'],
      flags: (command) => command.addArgument(nameArgument()).addOption(reasonOption()),
      handler: remove,
    },
    { name: 'list', summary: 'List aliases', examples: [''], handler: list },
    {
      name: 'history',
      summary: 'Show its moves',
      examples: ['production'],
      flags: (command) => command.addArgument(nameArgument()),
      handler: history,
    },
  ],
};

async function set(context: Context, name: string, id: string, { reason }: Flags): Promise<void> {
  const client = await context.connect();
  const { withEvidence } = await import('../evaluation/requirement.js');
  const move = (): Promise<AliasMove> => withIdSuggestion(context, client, id, client.setAlias(name, id, { reason }));
  report(
    context,
    await move().catch((error: unknown) => withEvidence(context, client, { name, id, error }).then(move)),
  );
}

async function rollback(context: Context, name: string, { reason }: Flags): Promise<void> {
  report(context, await (await context.connect()).rollBackAlias(name, { reason }));
}

async function remove(context: Context, name: string, { reason }: Flags): Promise<void> {
  report(context, await (await context.connect()).removeAlias(name, { reason }));
}

async function list(context: Context): Promise<void> {
  const moves = await (await context.connect()).listAliases();
  const rows = moves.map(({ name, submission_id, time, actor }) => [name, submission_id ?? '-', age(time), actor]);
  context.terminal.result(moves, ({ bold }) =>
    rows.length > 0
      ? table([['ALIAS', 'MODEL', 'SINCE', 'BY'].map(bold), ...rows.map((row) => row.map(oneLine))])
      : `There are no aliases. Make one with \`${context.slipway} alias set production ID\`.`,
  );
}

async function history(context: Context, name: string): Promise<void> {
  const moves = await (await context.connect()).aliasHistory(name);
  const rows = moves.map(({ time, action, submission_id, actor, reason }) =>
    [age(time), action, submission_id ?? '-', actor, reason ?? ''].map(oneLine),
  );
  context.terminal.result(moves, ({ bold }) => table([['WHEN', 'ACTION', 'MODEL', 'BY', 'REASON'].map(bold), ...rows]));
}

function report({ terminal }: Context, move: AliasMove): void {
  const { name, submission_id, previous } = move;
  const where = submission_id ? `leads to ${submission_id}` : 'is removed';
  terminal.result(move, () => oneLine(`${name} ${where}.${previous ? ` It led to ${previous} before.` : ''}`));
}
