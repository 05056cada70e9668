import { Argument, InvalidArgumentError } from 'commander';
import type { RolloutInput } from '../../client/api.js';
import { ROLLOUT_SIGNALS, type RolloutSignal } from '../../domain/rollout/status.js';
import { Refusal } from '../../domain/support/errors.js';
import type { CommandDefinition, ParentDefinition } from '../support/command.js';
import type { Context } from '../support/context.js';
import type { ExitCode } from '../support/exit.js';
import { EXAMPLE_ID, idArgument, reasonOption, waitUntilDoneOption } from '../support/flags.js';
import { withIdSuggestion } from '../support/lookup.js';
import { age, oneLine, table } from '../support/view/text.js';

interface Flags extends Pick<RolloutInput, 'steps' | 'reason'> {
  minHold?: string;
  maxHold?: string;
  wait: 'none' | 'done';
}

const SUMMARIES: Record<RolloutSignal, string> = {
  pause: 'Keep the traffic as it is; a worse candidate is still rolled back',
  resume: 'Go on after a pause',
  promote: 'Move the alias to the candidate now, without the evidence',
  abort: 'Give all traffic back to the incumbent',
};

const rolloutArgument = (): Argument =>
  new Argument('<rollout>', "an alias, for its newest rollout, or a rollout's id");

export const rolloutCommand: CommandDefinition = {
  name: 'rollout',
  summary: 'Move an alias to a model step by step, and back if it is worse',
  examples: [`production ${EXAMPLE_ID}`, `production ${EXAMPLE_ID} --steps 10,50,100 --min-hold 10m`],
  flags: (command) =>
    command
      .argument('<alias>', 'the alias, such as production')
      .addArgument(idArgument('the candidate'))
      .option('--steps <percentages>', "the candidate's share in each step (default: 5,25,50,100)", percentages)
      .option('--min-hold <time>', 'the least time that a step is held (default: 30s)')
      .option('--max-hold <time>', 'roll back if a step lacks the evidence after this long (default: 1d)')
      .addOption(reasonOption())
      .addOption(waitUntilDoneOption()),
  handler: rollout,
};

export const rolloutsCommand: ParentDefinition = {
  name: 'rollouts',
  summary: 'List, follow and steer rollouts',
  examples: ['list', 'show production', 'abort production'],
  subcommands: [
    {
      name: 'list',
      summary: 'List rollouts',
      examples: ['', 'production'],
      flags: (command) => command.argument('[alias]', "only this alias's"),
      handler: list,
    },
    {
      name: 'show',
      summary: 'Show its steps and their evidence',
      examples: ['production'],
      flags: (command) => command.addArgument(rolloutArgument()),
      handler: show,
    },
    {
      name: 'watch',
      summary: 'Follow it to its end, and exit as rollout does',
      examples: ['production'],
      flags: (command) => command.addArgument(rolloutArgument()),
      handler: watch,
    },
    ...ROLLOUT_SIGNALS.map((signal): CommandDefinition => ({
      name: signal,
      summary: SUMMARIES[signal],
      examples: ['production'],
      flags: (command) => command.addArgument(rolloutArgument()).addOption(reasonOption()),
      handler: (context: Context, id: string, flags: { reason?: string }) => steer(context, id, signal, flags),
    })),
  ],
};

function percentages(text: string): number[] {
  const steps = text
    .split(/[,;\s]+/)
    .filter(Boolean)
    .map((step) => Number(step.replace(/%$/, '')));
  if (steps.some(Number.isNaN)) throw new InvalidArgumentError('Give percentages, such as 5,25,50,100.');
  return steps;
}

async function rollout(context: Context, alias: string, id: string, flags: Flags): Promise<ExitCode | void> {
  const { steps, reason, minHold: min_hold, maxHold: max_hold, wait } = flags;
  // As kubectl has it. No submission's id is an alias.
  if (['status', ...rolloutsCommand.subcommands.map(({ name }) => name)].includes(alias) && !id.includes('_'))
    throw new Refusal(`Did you mean \`${context.slipway} rollouts ${alias.replace('status', 'show')} ${id}\`?`);
  const { followRollout } = await import('./follow.js');
  const client = await context.connect();
  const request = { alias, submission_id: id, steps, min_hold, max_hold, reason };
  const begun = await withIdSuggestion(context, client, id, client.startRollout(request));
  context.terminal.print(
    oneLine(`Rolling ${id} out to ${alias} in place of ${begun.incumbent}, as ${begun.rollout_id}`),
  );
  return wait === 'none' ? context.terminal.result(begun) : followRollout(context, client, begun);
}

async function watch(context: Context, id: string): Promise<ExitCode> {
  const { followRollout } = await import('./follow.js');
  const client = await context.connect();
  return followRollout(context, client, await client.rollout(id));
}

async function show(context: Context, id: string): Promise<void> {
  const { rolloutDetails } = await import('./view/rollout.js');
  const found = await (await context.connect()).rollout(id);
  context.terminal.result(found, (colors) => rolloutDetails(found, colors));
}

async function steer(
  context: Context,
  id: string,
  signal: RolloutSignal,
  { reason }: { reason?: string },
): Promise<void> {
  const { standingText } = await import('../../domain/rollout/text.js');
  const steered = await (await context.connect()).steerRollout(id, signal, { reason });
  context.terminal.result(steered, () => oneLine(standingText(steered)));
}

async function list(context: Context, alias: string | undefined): Promise<void> {
  const { statusText } = await import('../../domain/rollout/text.js');
  const rollouts = await (await context.connect()).listRollouts(alias);
  const rows = rollouts.map((each) =>
    [each.rollout_id, each.alias, each.candidate, statusText(each), age(each.created_at), each.actor].map(oneLine),
  );
  context.terminal.result(rollouts, ({ bold }) =>
    rows.length > 0
      ? table([['ID', 'ALIAS', 'CANDIDATE', 'STATUS', 'BEGAN', 'BY'].map(bold), ...rows])
      : `There are no rollouts. Begin one with \`${context.slipway} rollout production ID\`.`,
  );
}
