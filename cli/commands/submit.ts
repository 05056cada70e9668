import type { SlipwayClient, SubmissionRecord } from '../../client/api.js';
import { Refusal } from '../../domain/errors.js';
import { conclude } from '../conclusion.js';
import type { Context } from '../context.js';
import { follow } from '../follow.js';
import { lookUp } from '../lookup.js';
import { isEvaluation } from '../measurements.js';
import { buildChanges, buildRequest, type RequestFlags } from '../request.js';
import { dryRunText } from '../view/dry-run.js';
import { oneLine } from '../view/text.js';
import { explainingDelay } from '../waiting.js';

export interface WaitOption {
  /** Default: `all` for an evaluation, and otherwise `deployed`. */
  wait?: 'none' | 'deployed' | 'all';
}

export async function submit(
  context: Context,
  model: string | undefined,
  { wait, dryRun, ...flags }: RequestFlags & WaitOption & { dryRun?: boolean },
): Promise<void> {
  if (model === undefined && flags.file === undefined) {
    throw new Refusal(`Give a model, or a submission file after -f. See \`${context.slipway} submit --help\`.`);
  }
  const request = await buildRequest(context.host, { ...flags, model });
  const client = await context.connect({ start: true });
  if (!dryRun) return report(context, client, await client.submit(request), wait);
  const found = await explainingDelay(client, (message) => context.terminal.warn(message), client.dryRun(request));
  context.terminal.result(found, (colors) => dryRunText(found, colors));
}

export async function resubmit(
  context: Context,
  id: string,
  { wait, ...flags }: Pick<RequestFlags, 'file' | 'sendToken'> & WaitOption,
): Promise<void> {
  const changes = await buildChanges(context.host, flags);
  const client = await context.connect({ start: true });
  await lookUp(context, client, id);
  await report(context, client, await client.resubmit(id, changes), wait);
}

export async function watch(context: Context, id: string, { wait }: { wait?: 'deployed' | 'all' }): Promise<void> {
  const client = await context.connect();
  await followToEnd(context, client, await lookUp(context, client, id), wait);
}

async function report(
  context: Context,
  client: SlipwayClient,
  record: SubmissionRecord,
  wait: WaitOption['wait'],
): Promise<void> {
  const { terminal, slipway } = context;
  const id = oneLine(record.submission_id);
  terminal.print(`Submitted ${oneLine(record.source)} as ${terminal.colors.bold(id)}`);
  if (wait === 'none') terminal.result(record, () => `Follow it with \`${slipway} watch ${id}\`.`);
  else await followToEnd(context, client, record, wait);
}

async function followToEnd(
  context: Context,
  client: SlipwayClient,
  submitted: SubmissionRecord,
  wait: 'deployed' | 'all' = isEvaluation(submitted) ? 'all' : 'deployed',
): Promise<void> {
  const record = await follow(context, client, submitted.submission_id, wait);
  context.terminal.result(record);
  conclude(context, record, { results: wait === 'all' });
}
