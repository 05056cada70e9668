import type { Command } from 'commander';
import type { SlipwayClient, SubmissionRecord } from '../../client/api.js';
import { Refusal } from '../../domain/support/errors.js';
import { dryRunBatch, submitBatch } from './request/batch.js';
import { conclude } from './follow/conclusion.js';
import type { Context } from '../support/context.js';
import type { ExitCode } from '../support/exit.js';
import { follow } from './follow/follow.js';
import { lookUp } from '../support/lookup.js';
import { isEvaluation } from '../measurement/state.js';
import { buildChanges, buildRequests, type RequestFlags } from './request/build.js';
import { namesSubmissions } from './request/files.js';
import { changesText } from './view/changes.js';
import { dryRunText } from './view/dry-run.js';
import { oneLine } from '../support/view/text.js';
import { explainingDelay } from '../support/waiting.js';

export interface WaitOption {
  /** Default: `all` for an evaluation, and otherwise `deployed`. */
  wait?: 'none' | 'deployed' | 'all';
}

export async function submit(
  context: Context,
  first: string | undefined,
  rest: string[],
  { wait, dryRun, file = [], ...flags }: RequestFlags & WaitOption & { file?: string[]; dryRun?: boolean },
  command: Command,
): Promise<ExitCode | void> {
  const { host, slipway } = context;
  const words = first === undefined ? [] : [first, ...rest];
  // The parser gives -f one word, and the rest of a glob as arguments. Only the line as typed has their order.
  const typed = command.parent?.args ?? [];
  const start = typed.findIndex((word) => /^(-f|--file)/.test(word));
  const globbed = words.filter(
    (word) => file.length > 0 && typed.indexOf(word) > start && namesSubmissions(host, word),
  );
  const [model, ...others] = words.filter((word) => !globbed.includes(word));
  if (model === undefined && file.length === 0) {
    throw new Refusal(`Give a model, or a submission file after -f. See \`${slipway} submit --help\`.`);
  }
  if (others.length > 0) {
    throw new Refusal(`Give one model, not ${model} and ${others[0]}. For a batch, give submission files after -f.`);
  }
  const files = [...file, ...globbed].sort((a, b) => typed.indexOf(a) - typed.indexOf(b));

  const request = await buildRequests(host, files, { ...flags, model });
  const client = await context.connect({ start: true });
  if (Array.isArray(request)) {
    return dryRun ? dryRunBatch(context, client, request) : submitBatch(context, client, request, wait);
  }
  if (!dryRun) return report(context, client, await client.submit(request), wait);
  const found = await explainingDelay(client, (message) => context.terminal.warn(message), client.dryRun(request));
  context.terminal.result(found, (colors) => dryRunText(found, colors));
}

export async function resubmit(
  context: Context,
  id: string,
  { wait, ...flags }: { file?: string; sendToken?: boolean } & WaitOption,
): Promise<void> {
  const changes = await buildChanges(context.host, flags);
  const client = await context.connect({ start: true });
  const earlier = await lookUp(context, client, id);
  const record = await client.resubmit(id, changes);
  context.terminal.print(changesText(earlier, record));
  await report(context, client, record, wait);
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
