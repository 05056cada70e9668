import { text as readAll } from 'node:stream/consumers';
import type { PredictInputs, PredictReply, SlipwayClient } from '../../client/api.js';
import { Refusal } from '../../domain/errors.js';
import type { Context } from '../context.js';
import { lookUp } from '../lookup.js';
import { oneLine, table } from '../view/text.js';
import { whenEngineIsBack } from '../waiting.js';

export async function predict(
  context: Context,
  id: string,
  argument: string | undefined,
  { pair }: { pair?: string },
): Promise<void> {
  const { terminal, host } = context;
  const text = argument ?? (host.stdin.isTTY ? '' : (await readAll(host.stdin)).trim());
  if (!text) throw new Refusal('Give a text after the id, or pipe one in.');
  const client = await context.connect();
  const { output_labels } = await lookUp(context, client, id);
  const reply = await askForScores(context, client, id, { text, text_pair: pair });
  if (reply.predictions.some(({ truncated }) => truncated)) terminal.warn('The input was cut to max_input_tokens.');
  terminal.result(reply, () => scoreTable(reply, output_labels ?? []));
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

/** `labels` is the record's, whose order the logits have. */
export function scoreTable({ predictions }: PredictReply, labels: string[]): string {
  const outputs = predictions.flatMap(({ scores, logits }) =>
    labels.map((label, index) => ({ label, score: scores[label] ?? NaN, logit: logits[index] ?? NaN })),
  );
  outputs.sort((a, b) => b.logit - a.logit);
  return table(
    outputs.map(({ label, score, logit }) => [oneLine(label), score.toFixed(4), `logit ${logit.toFixed(3)}`]),
  );
}
