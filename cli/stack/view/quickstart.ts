import type { SubmissionRecord } from '../../../client/api.js';
import { useOf } from '../../inference/view/use.js';
import { measurementNames, runningMeasurements } from '../../measurement/state.js';
import type { Context } from '../../support/context.js';
import { hangingIndent, oneLine, printable, table } from '../../support/view/text.js';
import { hasRandomWeights } from '../example-model.js';

interface Exchange {
  question: string;
  reply: string;
  /** How often the model is asked before an empty reply is shown. */
  tries: number;
}

export function closingText(
  { host, slipway, terminal }: Context,
  record: SubmissionRecord,
  { question, reply, tries }: Exchange,
): string {
  const { bold, cyan, dim, green, yellow } = terminal.colors;
  const inClone = host.env.npm_package_name === 'slipway';
  const id = oneLine(record.submission_id);
  const answer = reply ? hangingIndent(printable(reply), 7) : dim(`(an empty reply, ${tries} times over)`);
  const measuring = runningMeasurements(record);
  const { does, how } = useOf(record, id, slipway);
  const next = [
    [how, does.toLowerCase()],
    [`${slipway} status ${id}`, 'its record and results'],
    [`${slipway} teardown ${id}`, 'remove it'],
    [`${slipway} submit OWNER/NAME`, 'a Hub model, or a folder'],
    [`${slipway} down`, 'stop everything'],
  ].map(([command = '', purpose = '']) => [command, dim(`# ${purpose}`)]);

  const paragraphs = [
    `\n${bold(id)} is ${green('deployed')}.`,
    `  ${bold('you>')} ${question}\n  ${cyan('bot>')} ${answer}`,
    hasRandomWeights(record) &&
      yellow('This model has random weights, so its reply is nonsense. The pipeline was real.\n') +
        'Run this again when the Hub is in reach, or give it a checkpoint folder.',
    measuring.length > 0 &&
      `Its ${measurementNames(measuring)} will go on in the background. To follow:\n  ${slipway} watch ${id} --wait all`,
    record.kind === 'chat' && record.safety?.preparing && `${oneLine(record.safety.preparing)}.`,
    record.temporal_url && `See the run in Temporal:\n  ${oneLine(record.temporal_url)}`,
    `Next${inClone ? ", in Slipway's folder" : ''}:\n${table(next, '  ')}`,
  ];
  return paragraphs.filter(Boolean).join('\n\n');
}
