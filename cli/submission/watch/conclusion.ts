import type { SlipwayClient } from '../../../client/api.js';
import { useOf } from '../../inference/view/use.js';
import type { SubmissionRecord } from '../../../domain/submission/record.js';
import { isEvaluation, measurementNames, runningMeasurements } from '../../measurement/state.js';
import type { Context } from '../../support/context.js';
import type { WaitOption } from '../../support/flags.js';
import { oneLine, table } from '../../support/view/text.js';
import { resultSections, repliesHint } from '../view/results.js';
import { follow } from './follow.js';
import { requireSuccess, measurementFailures } from './success.js';

export async function reportSubmitted(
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

export async function followToEnd(
  context: Context,
  client: SlipwayClient,
  submitted: SubmissionRecord,
  wait: 'deployed' | 'all' = isEvaluation(submitted) ? 'all' : 'deployed',
): Promise<void> {
  const record = await follow(context, client, submitted.submission_id, wait);
  context.terminal.result(record);
  reportOutcome(context, record, { results: wait === 'all' });
}

/** Says how a followed run ended, and throws if it failed. With `results`, the measurements come first. */
function reportOutcome(context: Context, record: SubmissionRecord, { results }: { results: boolean }): void {
  const { terminal, slipway } = context;
  const { bold, green, yellow } = terminal.colors;
  const id = oneLine(record.submission_id);
  const deployed = record.status === 'deployed';
  const sections = results ? resultSections(record, terminal.colors) : [];
  if (sections.length > 0) terminal.print(`\n${sections.join('\n\n')}\n`);
  requireSuccess(record);

  const measuring = runningMeasurements(record);
  const { does, how } = useOf(record, id, slipway);
  const rows = [
    deployed ? [does, how] : ['Deploy it', `${slipway} redeploy ${id}`],
    ['Review replies', results && repliesHint(record, slipway)],
    ['Follow measuring', measuring.length > 0 && `${slipway} watch ${id} --wait all`],
    ['Temporal', record.temporal_url && oneLine(record.temporal_url)],
  ].filter((row): row is string[] => Boolean(row[1]));
  const afterwards = isEvaluation(record) ? ', and then it is deactivated' : '';
  const lines = [
    `${bold(id)} is ${(deployed ? green : yellow)(record.status)}: ${oneLine(record.status_reason)}`,
    measuring.length > 0 && `Its ${measurementNames(measuring)} will go on in the background${afterwards}.`,
    measuring.includes('safety') && record.safety?.preparing && `${oneLine(record.safety.preparing)}.`,
    table(rows, '  '),
  ];
  if (!terminal.json) terminal.print(lines.filter(Boolean).join('\n'));
  if (results) for (const failure of measurementFailures(record)) terminal.warn(failure);
}
