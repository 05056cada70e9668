import { MAX_REPLICAS } from '../../domain/submission/signals.js';
import { Refusal } from '../../domain/support/errors.js';
import { wholeNumber } from '../support/arguments.js';
import type { CommandDefinition } from '../support/command.js';
import type { Context } from '../support/context.js';
import { EXAMPLE_ID, idArgument } from '../support/flags.js';
import { lookUp } from '../support/lookup.js';
import { oneLine } from '../support/view/text.js';
import { warnIfStalled } from '../support/waiting.js';

export const scaleCommand: CommandDefinition = {
  name: 'scale',
  summary: "Change a deployed model's replicas, in a cluster",
  examples: [`${EXAMPLE_ID} 3`],
  flags: (command) =>
    command
      .addArgument(idArgument())
      .argument('<replicas>', 'how many, within the capacity', wholeNumber(1, MAX_REPLICAS)),
  handler: scale,
};

async function scale(context: Context, id: string, replicas: number): Promise<void> {
  const { terminal, slipway } = context;
  const client = await context.connect();
  const before = await lookUp(context, client, id);
  const { outcome, message, submission } = await warnIfStalled(
    client,
    (reason) => terminal.warn(reason),
    client.signalAndWait(id, 'scale', { replicas }),
  );
  if (outcome === 'dropped') throw new Refusal(`${id}: ${message}`);
  const next = `\nNew replicas take requests once they are ready. \`${slipway} status ${oneLine(id)}\` says if one cannot start.`;
  terminal.result(submission, () => oneLine(`${id}: ${message}`) + (replicas > before.replicas ? next : ''));
}
