import { Refusal } from '../../domain/support/errors.js';
import type { Context } from '../support/context.js';
import { lookUp } from '../support/lookup.js';
import { oneLine } from '../support/view/text.js';
import { explainingDelay } from '../support/waiting.js';

export async function scale(context: Context, id: string, replicas: number): Promise<void> {
  const { terminal, slipway } = context;
  const client = await context.connect();
  const before = await lookUp(context, client, id);
  const { outcome, message, submission } = await explainingDelay(
    client,
    (obstacle) => terminal.warn(obstacle),
    client.signalAndWait(id, 'scale', { replicas }),
  );
  if (outcome === 'dropped') throw new Refusal(`${id}: ${message}`);
  const next = `\nNew replicas take requests once they are ready. \`${slipway} status ${oneLine(id)}\` says if one cannot start.`;
  terminal.result(submission, () => oneLine(`${id}: ${message}`) + (replicas > before.replicas ? next : ''));
}
