import type { SubmissionRecord } from '../../../domain/submission/record.js';
import type { Context } from '../../support/context.js';
import { isEvaluation, nouns, underWay } from '../../measurement/state.js';
import { requireSuccess, shortfalls } from './success.js';
import { resultSections, reviewCommand } from '../view/results.js';
import { oneLine, table } from '../../support/view/text.js';

/** Says how a followed run ended, and throws if it failed. With `results`, the measurements come first. */
export function conclude(context: Context, record: SubmissionRecord, { results }: { results: boolean }): void {
  const { terminal, slipway } = context;
  const { bold, green, yellow } = terminal.colors;
  const id = oneLine(record.submission_id);
  const deployed = record.status === 'deployed';
  const sections = results ? resultSections(record, terminal.colors) : [];
  if (sections.length > 0) terminal.print(`\n${sections.join('\n\n')}\n`);
  requireSuccess(record);

  const measuring = underWay(record);
  const use = record.output_labels
    ? ['Score a text', `${slipway} predict ${id} TEXT`]
    : ['Talk to it', `${slipway} chat ${id}`];
  const rows = [
    deployed ? use : ['Deploy it', `${slipway} redeploy ${id}`],
    ['Review replies', results && reviewCommand(record, slipway)],
    ['Follow measuring', measuring.length > 0 && `${slipway} watch ${id} --wait all`],
    ['Temporal', record.temporal_url && oneLine(record.temporal_url)],
  ].filter((row): row is string[] => Boolean(row[1]));
  const afterwards = isEvaluation(record) ? ', and then it is deactivated' : '';
  const lines = [
    `${bold(id)} is ${(deployed ? green : yellow)(record.status)}: ${oneLine(record.status_reason)}`,
    measuring.length > 0 && `Its ${nouns(measuring)} will go on in the background${afterwards}.`,
    measuring.includes('safety') && record.safety?.preparing && `${oneLine(record.safety.preparing)}.`,
    table(rows, '  '),
  ];
  if (!terminal.json) terminal.print(lines.filter(Boolean).join('\n'));
  if (results) for (const shortfall of shortfalls(record)) terminal.warn(shortfall);
}
