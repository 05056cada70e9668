import { ApiError, UnreachableError, type SlipwayClient, type SubmissionRecord } from '../../../client/api.js';
import { Refusal } from '../../../domain/support/errors.js';
import type { Context } from '../../support/context.js';
import { EXIT, explain, Interrupted, type ExitCode } from '../../support/exit.js';
import { isEvaluation } from '../../measurement/state.js';
import { batchRefusal, type Planned } from './build.js';
import { requireSuccess, measurementFailures } from '../watch/success.js';
import { dryRunText } from '../view/dry-run.js';
import { recordList } from '../view/list.js';
import { oneLine } from '../../support/view/text.js';
import { warnIfStalled } from '../../support/waiting.js';

const NOT_SUBMITTED = { code: 'not_submitted', message: 'The batch stopped before it.' };

/** Asks the server about each request, then submits them in order, and waits for all. The exit code is the highest of theirs. */
export async function submitBatch(
  context: Context,
  client: SlipwayClient,
  batch: Planned[],
  wait?: 'none' | 'deployed' | 'all',
): Promise<ExitCode> {
  const { terminal, host, slipway } = context;
  await checkAll(client, batch);

  const interrupt = host.catchInterrupt();
  const records: SubmissionRecord[] = [];
  for (const { origin, request } of batch) {
    try {
      if (interrupt.aborted) throw new Interrupted('Interrupted.');
      const record = await client.submit(request);
      records.push(record);
      terminal.print(`Submitted ${oneLine(origin)} as ${terminal.colors.bold(oneLine(record.submission_id))}`);
    } catch (error) {
      return reportStop(context, batch, records, error);
    }
  }
  if (wait !== 'none') return waitForAll(context, client, records, wait);
  terminal.result(records, () => `See how they stand with \`${slipway} list\`.`);
  return EXIT.done;
}

/** One that cannot work does not stop the others. Those in `refused` have already failed on this machine. */
export async function dryRunBatch(
  { terminal, host }: Context,
  client: SlipwayClient,
  batch: Planned[],
  refused?: Map<object, Refusal>,
): Promise<ExitCode> {
  const documents: unknown[] = [];
  let exitCode: ExitCode = EXIT.done;
  for (const { origin, request } of batch) {
    try {
      const refusal = refused?.get(request);
      if (refusal) throw refusal;
      const found = await warnIfStalled(client, (message) => terminal.warn(message), client.dryRun(request));
      documents.push(found);
      if (!terminal.json)
        terminal.print(`${terminal.colors.bold(oneLine(origin))}\n${dryRunText(found, terminal.colors)}\n`);
    } catch (error) {
      if (error instanceof ApiError ? error.status === 401 : !(error instanceof Refusal)) throw error;
      const { exit, ...problem } = explain(error, host.env);
      if (exit > exitCode) exitCode = exit;
      terminal.error(`${origin}: ${problem.message}`);
      documents.push({ file: origin, error: problem });
    }
  }
  terminal.result(documents);
  return exitCode;
}

/** For what only the server knows: hardware classes, reward models, and where this key may submit from. */
async function checkAll(client: SlipwayClient, batch: Planned[]): Promise<void> {
  const refused: Parameters<typeof batchRefusal>[0] = [];
  for (const { origin, request } of batch) {
    await client.check(request).catch((error: unknown) => {
      if (!(error instanceof ApiError && [400, 403, 413, 422].includes(error.status))) throw error;
      refused.push({
        subject: origin,
        faults: error.faults.length > 0 ? error.faults : [{ key: '', message: error.message }],
      });
    });
  }
  if (refused.length > 0) throw batchRefusal(refused);
}

function reportStop(
  { terminal, host }: Context,
  batch: Planned[],
  records: SubmissionRecord[],
  error: unknown,
): ExitCode {
  const { exit, ...problem } = explain(error, host.env);
  const left = batch.slice(records.length).map(({ origin }) => origin);
  const ids = records.map(({ submission_id }) => submission_id);
  const isUnsure = error instanceof UnreachableError;
  const unsent = left.slice(Number(isUnsure));
  const lines = [
    `The batch stopped at ${left[0]}: ${problem.message}`,
    ids.length > 0 ? `${ids.length} of ${batch.length} were submitted, and go on: ${ids.join(' ')}` : '',
    isUnsure ? `The server may have taken ${left[0]}. Look for it in the list.` : '',
    unsent.length > 0 ? `Not submitted: ${unsent.join(', ')}` : '',
  ];
  terminal.error(lines.filter(Boolean).join('\n'));
  terminal.result([...records, ...left.map((file, at) => ({ file, error: at === 0 ? problem : NOT_SUBMITTED }))]);
  return exit;
}

async function waitForAll(
  { terminal, host, slipway }: Context,
  client: SlipwayClient,
  submitted: SubmissionRecord[],
  wait?: 'deployed' | 'all',
): Promise<ExitCode> {
  const signal = host.catchInterrupt();
  let exitCode: ExitCode = EXIT.done;

  async function waitFor(first: SubmissionRecord): Promise<SubmissionRecord> {
    const id = first.submission_id;
    const untilMeasured = wait ? wait === 'all' : isEvaluation(first);
    let record = first;
    try {
      record = await (untilMeasured ? client.measured(id, { signal }) : client.settled(id, { signal }));
      requireSuccess(record);
      terminal.print(oneLine(`${id} is ${record.status}: ${record.status_reason}`));
      if (untilMeasured) for (const failure of measurementFailures(record)) terminal.warn(failure);
    } catch (error) {
      if (signal.aborted) return record;
      const { exit, message } = explain(error, host.env);
      if (exit > exitCode) exitCode = exit;
      terminal.error(message.includes(id) ? message : `${id}: ${message}`);
    }
    return record;
  }

  const records = await warnIfStalled(client, (message) => terminal.warn(message), Promise.all(submitted.map(waitFor)));
  if (signal.aborted) {
    terminal.result(records);
    throw new Interrupted(`Stopped following. The runs go on: see \`${slipway} list\`.`);
  }
  terminal.result(records, (colors) => `\n${recordList(records, colors, Date.now(), host.stdout.columns || Infinity)}`);
  return exitCode;
}
