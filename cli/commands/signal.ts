import type { SlipwayClient, SubmissionRecord } from '../../client/api.js';
import { Refusal } from '../../domain/errors.js';
import type { Signal } from '../../domain/signals.js';
import type { Context } from '../context.js';
import { EXIT, explain, Interrupted, type ExitCode } from '../exit.js';
import { follow, requireDeployed } from '../follow.js';
import { lookUp } from '../lookup.js';
import { oneLine } from '../view/text.js';
import { explainingDelay } from '../waiting.js';
import type { WaitOption } from './submit.js';

type SignalOptions = { reason?: string } & Partial<WaitOption>;

/** Signals every id at once. One that fails does not stop the others, and the exit code is the highest of theirs. */
export function signalCommand(
  signal: Signal,
): (context: Context, ids: string[], options: SignalOptions) => Promise<ExitCode> {
  return async (context, ids, { reason, wait }) => {
    const { terminal, host } = context;
    const client = await context.connect();
    const untilDeployed = signal === 'redeploy' && wait !== 'none';
    const showsStages = untilDeployed && ids.length === 1;
    const patiently = <Result>(work: Promise<Result>): Promise<Result> =>
      explainingDelay(client, (message) => terminal.warn(message), work);
    let exitCode: ExitCode = EXIT.done;

    async function send(id: string): Promise<unknown> {
      let record: SubmissionRecord | undefined;
      try {
        const sending = deliver(context, client, id, signal, reason);
        record = await (showsStages ? patiently(sending) : sending);
        if (untilDeployed && record.status !== 'deployed') {
          record = await (showsStages ? follow(context, client, id) : client.settled(id));
          requireDeployed(record);
          terminal.print(`${oneLine(id)} is deployed.`);
        }
        return record;
      } catch (error) {
        if (error instanceof Interrupted) throw error;
        const { exit, ...problem } = explain(error, host.env);
        if (exit > exitCode) exitCode = exit;
        terminal.error(problem.message.includes(id) ? problem.message : `${id}: ${problem.message}`);
        return record ?? { submission_id: id, error: problem };
      }
    }

    const sendingAll = Promise.all(ids.map(send));
    const documents = await (showsStages ? sendingAll : patiently(sendingAll));
    terminal.result(ids.length === 1 ? documents[0] : documents);
    return exitCode;
  };
}

async function deliver(
  context: Context,
  client: SlipwayClient,
  id: string,
  signal: Signal,
  reason: string | undefined,
): Promise<SubmissionRecord> {
  await lookUp(context, client, id);
  const { outcome, message, submission } = await client.signalAndWait(id, signal, { reason });
  if (outcome === 'dropped') throw new Refusal(message);
  const now = signal === 'redeploy' ? 'being redeployed' : submission.status;
  context.terminal.print(oneLine(outcome === 'unchanged' ? `${id}: ${message}` : `${id} is ${now}.`));
  return submission;
}
