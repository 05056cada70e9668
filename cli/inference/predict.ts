import type { PredictInputs, PredictReply, SlipwayClient } from '../../client/api.js';
import { Refusal } from '../../domain/support/errors.js';
import type { Context } from '../support/context.js';
import { pipedText } from '../support/input.js';
import { suggesting } from '../support/lookup.js';
import { oneLine, table } from '../support/view/text.js';
import { whenEngineIsBack } from '../support/waiting.js';

export async function predict(
  context: Context,
  id: string,
  argument: string | undefined,
  { pair }: { pair?: string },
): Promise<void> {
  const { terminal, host } = context;
  const text = argument ?? (await pipedText(host));
  if (!text) throw new Refusal('Give a text after the id, or pipe one in.');
  const client = await context.connect();
  const reply = await suggesting(context, client, id, askForScores(context, client, id, { text, text_pair: pair }));
  if (reply.predictions.some(({ truncated }) => truncated)) terminal.warn('The input was cut to max_input_tokens.');
  terminal.result(reply, () => scoreTable(reply));
}

export function askForScores(
  { terminal }: Context,
  client: SlipwayClient,
  id: string,
  inputs: PredictInputs,
): Promise<PredictReply> {
  return whenEngineIsBack(
    () => client.predict(id, inputs),
    () => terminal.note(`The engine of ${id} is being brought back. Waiting for up to a minute.`),
  );
}

export function scoreTable({ predictions }: PredictReply): string {
  const rows = predictions.flatMap(({ scores, logits }) => {
    // Every activation keeps the order, so the highest score belongs to the highest logit.
    const highest = logits.toSorted((a, b) => b - a);
    const ranked = Object.entries(scores).sort(([, a], [, b]) => b - a);
    return ranked.map(([label, score], rank) => [
      oneLine(label),
      score.toFixed(4),
      `logit ${highest[rank]?.toFixed(3)}`,
    ]);
  });
  return table(rows);
}
