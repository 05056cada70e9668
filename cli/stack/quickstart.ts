import type { SlipwayClient, SubmissionInput, SubmissionRecord } from '../../client/api.js';
import { OPEN_STATUSES } from '../../domain/submission/status.js';
import type { Context } from '../support/context.js';
import { chooseExample, hasRandomWeights } from './example-model.js';
import { follow } from '../submission/follow/follow.js';
import { nouns, underWay } from '../measurement/state.js';
import { buildRequest } from '../submission/request/build.js';
import { requireDeployed } from '../submission/follow/success.js';
import { hanging, oneLine, printable, table } from '../support/view/text.js';
import { explainingDelay } from '../support/waiting.js';
import { asker } from '../inference/chat.js';
import { askForScores, scoreTable } from '../inference/predict.js';

const LABELS = { origin: 'quickstart' };
const QUESTION = 'In one sentence, what is a lighthouse for?';
const TRIES_FOR_A_REPLY = 5;

export async function quickstart(context: Context, model: string | undefined): Promise<void> {
  const { host, terminal } = context;
  const given = model === undefined ? undefined : buildRequest(host, { model });
  const client = await context.connect({ start: true });
  const earlier = await client.list({ status: [...OPEN_STATUSES], labels: LABELS });
  const request = given ?? (await chooseExample(context, earlier));

  const previous = earlier.find((record) => record.source === request.model_repo);
  const id = previous ? await reuse(context, client, previous) : await submit(context, client, request);
  const record = await follow(context, client, id);
  if (record.status !== 'deployed') terminal.result(record);
  requireDeployed(record);

  const reply = record.output_labels
    ? scoreTable(await askForScores(context, client, id, QUESTION))
    : await replyOf(context, client, id);
  terminal.print(closingText(context, record, reply));
  terminal.result({ ...record, quickstart: { question: QUESTION, reply } });
}

/** Its likeliest reply, unless that is empty, as a base model's may be, or runs past its limit. Then it samples. */
async function replyOf(context: Context, client: SlipwayClient, id: string): Promise<string> {
  const ask = asker(context, client, id);
  let cutShort = '';
  for (let tries = 0; tries < TRIES_FOR_A_REPLY; tries++) {
    const generation_params = tries === 0 ? { temperature: 0 } : undefined;
    const { model_output, finish_reason } = await ask(QUESTION, { generation_params });
    const reply = model_output.trim();
    if (reply && finish_reason === 'stop') return reply;
    cutShort ||= reply && `${reply} […]`;
  }
  return cutShort;
}

async function submit({ terminal }: Context, client: SlipwayClient, request: SubmissionInput): Promise<string> {
  const record = await client.submit({ ...request, labels: { ...request.labels, ...LABELS } });
  terminal.print(`Submitted ${oneLine(record.source)} as ${terminal.colors.bold(oneLine(record.submission_id))}`);
  return record.submission_id;
}

async function reuse(context: Context, client: SlipwayClient, record: SubmissionRecord): Promise<string> {
  const { terminal, slipway } = context;
  const id = record.submission_id;
  terminal.print(`Using ${terminal.colors.bold(oneLine(id))} from last time.`);
  if (record.source.startsWith('/') && !hasRandomWeights(record)) {
    terminal.print(`If its files have changed, \`${slipway} resubmit ${oneLine(id)}\` makes the next version.`);
  }
  if (record.status === 'inactive') {
    await explainingDelay(client, (message) => terminal.warn(message), client.signalAndWait(id, 'redeploy'));
  }
  return id;
}

function closingText({ host, slipway, terminal }: Context, record: SubmissionRecord, reply: string): string {
  const { bold, cyan, dim, green, yellow } = terminal.colors;
  const inClone = host.env.npm_package_name === 'slipway';
  const id = oneLine(record.submission_id);
  const answer = reply ? hanging(printable(reply), 7) : dim(`(an empty reply, ${TRIES_FOR_A_REPLY} times over)`);
  const measuring = underWay(record);
  const next = [
    record.output_labels ? [`${slipway} predict ${id} TEXT`, 'score a text'] : [`${slipway} chat ${id}`, 'talk to it'],
    [`${slipway} status ${id}`, 'its record and results'],
    [`${slipway} teardown ${id}`, 'remove it'],
    [`${slipway} submit OWNER/NAME`, 'a Hub model, or a folder'],
    [`${slipway} down`, 'stop everything'],
  ].map(([command = '', purpose = '']) => [command, dim(`# ${purpose}`)]);

  const paragraphs = [
    `\n${bold(id)} is ${green('deployed')}.`,
    `  ${bold('you>')} ${QUESTION}\n  ${cyan('bot>')} ${answer}`,
    hasRandomWeights(record) &&
      yellow('This model has random weights, so its reply is nonsense. The pipeline was real.\n') +
        'Run this again when the Hub is in reach, or give it a checkpoint folder.',
    measuring.length > 0 &&
      `Its ${nouns(measuring)} will go on in the background. To follow:\n  ${slipway} watch ${id} --wait all`,
    record.kind === 'chat' && record.safety?.preparing && `${oneLine(record.safety.preparing)}.`,
    record.temporal_url && `See the run in Temporal:\n  ${oneLine(record.temporal_url)}`,
    `Next${inClone ? ", in Slipway's folder" : ''}:\n${table(next, '  ')}`,
  ];
  return paragraphs.filter(Boolean).join('\n\n');
}
