import { Argument } from 'commander';
import type { AliasMove, Target } from '../../client/api.js';
import { targetsOf, targetsText } from '../../domain/inference/targets.js';
import { Refusal } from '../../domain/support/errors.js';
import { addSubmissionId } from '../support/arguments.js';
import { addEvaluationOptions, type EvaluationFlags } from '../evaluation/flags.js';
import type { ParentDefinition } from '../support/command.js';
import type { Context } from '../support/context.js';
import { EXAMPLE_ID, reasonOption } from '../support/flags.js';
import { lookUp } from '../support/lookup.js';
import { warnIfStalled } from '../support/waiting.js';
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
      summary: 'Send its traffic to a model, or split it between several',
      examples: [`production ${EXAMPLE_ID}`, `production ${EXAMPLE_ID}=90 acme-sft-0413_v1=10`],
      flags: (command) =>
        command
          .addArgument(nameArgument())
          .argument('<id...>', 'a submission id, or several as ID=WEIGHT', addSubmissionId)
          .addOption(reasonOption()),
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
      summary: 'End its rollout, or undo its last move; again, the one before',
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

function weighted(words: string[]): Target[] {
  return words.map((word) => {
    const [, submission_id, weight = words.length === 1 ? '100' : undefined] =
      /^([^=]+?)(?:\s*=\s*(\d*\.?\d+)%?)?,?$/.exec(word) ?? [];
    if (submission_id && weight) return { submission_id, weight: Number(weight) };
    throw new Refusal(`Give each model its weight, as in ${EXAMPLE_ID}=90. Got ${word}.`);
  });
}

async function set(context: Context, name: string, words: string[], { reason }: Flags): Promise<void> {
  const targets = weighted(words);
  if (targets.length === 1 && targets[0]!.weight !== 100)
    throw new Refusal(`Name each model that gets a share of ${name}, or give ${targets[0]!.submission_id} no weight.`);
  const client = await context.connect();
  const { withEvidence } = await import('../evaluation/requirement.js');
  const ids = targets.map(({ submission_id }) => submission_id);
  for (const id of ids) await lookUp(context, client, id);
  const move = (): Promise<AliasMove> => client.setAlias(name, ids.length === 1 ? ids[0]! : targets, { reason });
  report(
    context,
    await move().catch((error: unknown) => withEvidence(context, client, { name, ids, error }).then(move)),
  );
}

async function rollback(context: Context, name: string, { reason }: Flags): Promise<void> {
  const { terminal } = context;
  const client = await context.connect();
  const move = await warnIfStalled(client, (message) => terminal.warn(message), client.rollBackAlias(name, { reason }));
  for (const why of move.passed_over) terminal.warn(`It went further back, since ${why}.`);
  if (!move.aborted) return report(context, move);
  terminal.result(move, () => oneLine(`Aborted ${move.aborted}. All of ${name} goes to ${move.submission_id} again.`));
}

async function remove(context: Context, name: string, { reason }: Flags): Promise<void> {
  report(context, await (await context.connect()).removeAlias(name, { reason }));
}

async function list(context: Context): Promise<void> {
  const client = await context.connect();
  const [moves, rollouts] = await Promise.all([client.listAliases(), client.listRollouts()]);
  const rows = moves.map((move) => {
    const open = rollouts.find(({ alias, ended_at }) => alias === move.name && !ended_at);
    const more = open ? `, rolling out ${open.candidate} (${open.weight}%)` : '';
    return [move.name, whereTo(move) + more, age(move.time), move.actor];
  });
  context.terminal.result(moves, ({ bold }) =>
    rows.length > 0
      ? table([['ALIAS', 'MODEL', 'SINCE', 'BY'].map(bold), ...rows.map((row) => row.map(oneLine))])
      : `There are no aliases. Make one with \`${context.slipway} alias set production ID\`.`,
  );
}

async function history(context: Context, name: string): Promise<void> {
  const moves = await (await context.connect()).aliasHistory(name);
  const rows = moves.map((move) =>
    [age(move.time), move.action, whereTo(move), move.actor, move.reason ?? ''].map(oneLine),
  );
  context.terminal.result(moves, ({ bold }) => table([['WHEN', 'ACTION', 'MODEL', 'BY', 'REASON'].map(bold), ...rows]));
}

function report({ terminal }: Context, move: AliasMove): void {
  const { name, submission_id, previous } = move;
  const where = submission_id ? `leads to ${whereTo(move)}` : 'is removed';
  terminal.result(move, () =>
    oneLine(`${name} ${where}.${previous && previous !== submission_id ? ` It led to ${previous} before.` : ''}`),
  );
}

function whereTo(move: AliasMove): string {
  return targetsText(targetsOf(move)) || '-';
}
