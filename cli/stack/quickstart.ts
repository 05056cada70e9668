import type { SlipwayClient, SubmissionInput, SubmissionRecord } from '../../client/api.js';
import { OPEN_STATUSES } from '../../domain/submission/status.js';
import type { CommandDefinition } from '../support/command.js';
import type { Context } from '../support/context.js';
import { MODEL_HELP } from '../support/flags.js';
import { oneLine } from '../support/view/text.js';
import { warnIfStalled } from '../support/waiting.js';
import { withUploads } from '../upload/index.js';

const LABELS = { origin: 'quickstart' };
const QUESTION = 'In one sentence, what is a lighthouse for?';
const TRIES_FOR_A_REPLY = 5;

export const quickstartCommand: CommandDefinition = {
  name: 'quickstart',
  summary: 'Start everything, deploy an example model and talk to it',
  examples: ['', './checkpoints/sft-0412'],
  flags: (command) => command.argument('[model]', `in place of the example: ${MODEL_HELP}`),
  handler: quickstart,
};

async function quickstart(context: Context, model: string | undefined): Promise<void> {
  const { askForScores } = await import('../inference/ask.js');
  const { scoreTable } = await import('../inference/view/scores.js');
  const { follow } = await import('../submission/watch/follow.js');
  const { requireDeployed } = await import('../submission/watch/success.js');
  const { buildRequest } = await import('../submission/request/build.js');
  const { chooseExample } = await import('./example-model.js');
  const { closingText } = await import('./view/quickstart.js');

  const { host, terminal } = context;
  const given = model === undefined ? undefined : buildRequest(host, { model });
  const client = await context.connect({ start: true });
  const earlier = await client.list({ status: [...OPEN_STATUSES], labels: LABELS });
  const request = given ?? (await chooseExample(context, earlier));

  const id = await withUploads(context, client, [request], {}, () => {
    const previous = earlier.find((record) => record.source === request.model_repo);
    return previous ? reuse(context, client, previous) : submit(context, client, request);
  });
  const record = await follow(context, client, id);
  if (record.status !== 'deployed') terminal.result(record);
  requireDeployed(record);

  const reply = record.output_labels
    ? scoreTable(await askForScores(context, client, id, QUESTION))
    : record.kind === 'embedding'
      ? '(An embedding model gives vectors, and no replies.)'
      : await replyOf(context, client, id);
  terminal.print(closingText(context, record, { question: QUESTION, reply, tries: TRIES_FOR_A_REPLY }));
  terminal.result({ ...record, quickstart: { question: QUESTION, reply } });
}

/** Its likeliest reply, unless that is empty, as a base model's may be, or runs past its limit. Then it samples. */
async function replyOf(context: Context, client: SlipwayClient, id: string): Promise<string> {
  const { createAsk } = await import('../inference/ask.js');
  const ask = createAsk(context, client, id);
  let cutShort = '';
  for (let tries = 0; tries < TRIES_FOR_A_REPLY; tries++) {
    const generation_params = tries === 0 ? { temperature: 0 } : {};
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
  const { hasRandomWeights } = await import('./example-model.js');
  const { terminal, slipway } = context;
  const id = record.submission_id;
  terminal.print(`Using ${terminal.colors.bold(oneLine(id))} from last time.`);
  if (record.source.startsWith('/') && !hasRandomWeights(record)) {
    terminal.print(`If its files have changed, \`${slipway} resubmit ${oneLine(id)}\` makes the next version.`);
  }
  if (record.status === 'inactive') {
    await warnIfStalled(client, (message) => terminal.warn(message), client.signalAndWait(id, 'redeploy'));
  }
  return id;
}
