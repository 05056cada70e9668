import type { CommandDefinition } from '../support/command.js';
import type { Context } from '../support/context.js';
import { baseOption, EXAMPLE_ID, idArgument, sendTokenOption, waitOption, type WaitOption } from '../support/flags.js';
import { lookUp } from '../support/lookup.js';
import { onServerOption, withUploads, type UploadOption } from '../upload/index.js';

export const resubmitCommand: CommandDefinition = {
  name: 'resubmit',
  summary: 'Submit the same request again, as the next version',
  examples: [EXAMPLE_ID, `${EXAMPLE_ID} -f changes.yaml --wait all`],
  flags: (command) =>
    command
      .addArgument(idArgument())
      .option('-f, --file <file>', 'a submission file with the changes, which are merged into the request')
      .addOption(baseOption())
      .addOption(sendTokenOption())
      .addOption(onServerOption())
      .addOption(waitOption()),
  handler: resubmit,
};

async function resubmit(
  context: Context,
  id: string,
  { wait, onServer, ...flags }: { file?: string; base?: string; sendToken?: boolean } & WaitOption & UploadOption,
): Promise<void> {
  const { buildChanges } = await import('./request/build.js');
  const { reportSubmitted } = await import('./watch/conclusion.js');
  const { changesText } = await import('./view/changes.js');

  const changes = await buildChanges(context.host, flags);
  const client = await context.connect({ start: true });
  const earlier = await lookUp(context, client, id);
  const record = await withUploads(context, client, [changes], { onServer, earlier: earlier.request }, () =>
    client.resubmit(id, changes),
  );
  context.terminal.print(changesText(earlier, record));
  await reportSubmitted(context, client, record, wait);
}
