import { isAbsolute } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Follow, SlipwayClient } from '../../client/api.js';
import { Refusal } from '../../domain/support/errors.js';
import type { RequestFlags } from '../submission/request/build.js';
import type { CommandDefinition } from '../support/command.js';
import type { Context } from '../support/context.js';
import { addRequestOptions } from '../support/flags.js';
import { onServerOption, type UploadOption } from '../upload/index.js';

type FollowFlags = RequestFlags & UploadOption & { file?: string; list?: boolean };

const FIRST_LOOK_MS = 3000;
/** Too deep for a Hub repo's name, so it is a folder even before it exists. */
const DEEP_PATH = /^[\w-]+\/[^/@]+\/[^@]+$/;

export const followCommand: CommandDefinition = {
  name: 'follow',
  summary: 'Have each checkpoint of a training run submitted as it appears',
  examples: ['./out --evaluate-only', 's3://models/runs/0412 -f submission.yaml', 'acme/sft --send-token', '--list'],
  flags: (command) =>
    addRequestOptions(
      command
        .argument('[source]', "a trainer's output folder, s3://bucket/prefix or owner/name[@branch]")
        .option('-f, --file <file>', 'a submission file, whose keys each checkpoint is submitted with'),
    )
      .addOption(onServerOption())
      .option('--list', 'list what is followed, with the last checkpoint and error of each'),
  handler: follow,
};

async function follow(
  context: Context,
  source: string | undefined,
  { file, list, onServer, ...flags }: FollowFlags,
): Promise<void> {
  const { buildRequests } = await import('../submission/request/build.js');
  const { followList, followedText } = await import('./view/follows.js');
  const { host, terminal, slipway } = context;
  if (list) {
    if (source !== undefined || file !== undefined) throw new Refusal('Give a source or --list, not both.');
    const follows = await (await context.connect()).listFollows();
    return terminal.result(follows, (colors) => followList(follows, colors));
  }
  if (source === undefined) throw new Refusal(`Give a source, or --list. See \`${slipway} follow --help\`.`);

  const model = DEEP_PATH.test(source) ? `./${source}` : source;
  const request = await buildRequests(host, file ? [file] : [], { ...flags, model, mayBeMissing: true });
  if (Array.isArray(request)) throw new Refusal(`${file} holds a batch, and a follow takes one set of keys.`);
  const isFolder = isAbsolute(request.model_repo);
  if (host.env.SLIPWAY_URL && isFolder && !(onServer && isAbsolute(source))) {
    throw new Refusal(
      `The server at SLIPWAY_URL cannot watch a folder on this machine. Have the trainer save to S3 or the Hub, and ` +
        "follow that. For a folder on the server's own disk, give its absolute path and --on-server.",
    );
  }
  if (host.env.SLIPWAY_URL && !onServer && isAbsolute(request.base_model ?? '')) {
    throw new Refusal("A follow uploads no base. Give one on the Hub or in S3, or a server's path and --on-server.");
  }

  const client = await context.connect({ start: true });
  const followed = await afterFirstLook(client, await client.followSource(request));
  terminal.result(followed, (colors) => followedText(followed, slipway, colors));
  if (followed.last_error) {
    const mayBeFolder = !isFolder && !source.includes('://');
    const hint = mayBeFolder
      ? ` If you meant a folder that is not there yet, unfollow this and follow ./${source}.`
      : '';
    terminal.warn(`${followed.last_error} Slipway keeps trying.${hint}`);
  }
  if (!followed.request.evaluate_only) {
    terminal.warn(
      'Each checkpoint will stay deployed, and hold an engine unless it sleeps. To measure each and then free it, ' +
        'run this again with --evaluate-only.',
    );
  }
}

/** So that a mistyped source shows at once. With no worker up, it gives the follow as it is. */
async function afterFirstLook(client: SlipwayClient, followed: Follow): Promise<Follow> {
  let latest = followed;
  for (const giveUpAt = Date.now() + FIRST_LOOK_MS; !latest.last_look_at && Date.now() < giveUpAt;) {
    await sleep(100);
    const all = await client.listFollows().catch(() => []);
    latest = all.find(({ follow_id }) => follow_id === followed.follow_id) ?? latest;
  }
  return latest;
}
