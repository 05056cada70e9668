import type { SubmissionRecord } from '../../client/api.js';
import type { Measurement } from '../../domain/measurement/kinds.js';
import { Refusal } from '../../domain/support/errors.js';
import { follow } from '../submission/watch/follow.js';
import type { Context } from '../support/context.js';
import { RunFailed } from '../support/exit.js';
import { lookUp } from '../support/lookup.js';
import type { Colors } from '../support/view/terminal.js';
import { oneLine } from '../support/view/text.js';
import { warnIfStalled } from '../support/waiting.js';
import { MEASUREMENT_COMMANDS, measurementNames, failureOf } from './state.js';

export interface MeasureFlags {
  wait: 'none' | 'done';
}

interface Request extends MeasureFlags {
  kind: Measurement;
  id: string;
  resultText: (record: SubmissionRecord, colors: Colors) => string;
}

/** Starts a measurement, or joins the one under way, and follows it. Returns the record if it waited for the end. */
export async function measure(
  context: Context,
  { kind, id, wait, resultText }: Request,
): Promise<SubmissionRecord | undefined> {
  const { terminal, slipway } = context;
  const client = await context.connect();
  await lookUp(context, client, id);
  const { outcome, message, submission } = await warnIfStalled(
    client,
    (reason) => terminal.warn(reason),
    client.signalAndWait(id, MEASUREMENT_COMMANDS[kind]),
  );
  if (outcome === 'dropped') throw new Refusal(`${id}: ${message}`);
  terminal.print(
    oneLine(outcome === 'unchanged' ? `${id}: ${message}` : `Started the ${measurementNames([kind])} of ${id}.`),
  );
  if (wait === 'none') {
    terminal.result(submission, () => `Follow it with \`${slipway} watch ${oneLine(id)} --wait all\`.`);
    return undefined;
  }

  const record = await follow(context, client, id, kind);
  terminal.result(record, (colors) => `\n${resultText(record, colors)}`);
  const failure = failureOf(record, kind);
  if (failure) throw new RunFailed(failure);
  return record;
}
