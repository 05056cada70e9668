import { Refusal } from '../../domain/support/errors.js';
import type { CommandDefinition } from '../support/command.js';
import type { Context } from '../support/context.js';
import { oneLine } from '../support/view/text.js';

export const unfollowCommand: CommandDefinition = {
  name: 'unfollow',
  summary: 'Stop following a source; its submissions stay',
  examples: ['./out', 'acme/sft'],
  flags: (command) => command.argument('<source>', "the source, or for another developer's follow its id"),
  handler: unfollow,
};

async function unfollow(context: Context, typed: string): Promise<void> {
  const { host, terminal, slipway } = context;
  const client = await context.connect();
  const [follows, { developer_uid }] = await Promise.all([client.listFollows(), client.caller()]);
  const sources = await meaningsOf(typed.trim(), host.cwd);
  const matching = sources.flatMap((source) => follows.filter((each) => each.source === source));
  const found =
    follows.find(({ follow_id }) => follow_id === typed) ??
    matching.find((each) => each.developer_uid === developer_uid);
  if (!found) {
    const theirs = matching.map((each) => ` ${each.developer_uid} does, as ${each.follow_id}.`).join('');
    throw new Refusal(`You do not follow ${typed}.${theirs} See \`${slipway} follow --list\`.`);
  }
  const ended = await client.unfollow(found.follow_id);
  terminal.result(ended, () => `No longer following ${oneLine(ended.source)}. Its submissions stay as they are.`);
}

/** `runs/a` may be a folder that has been deleted since, or a Hub repo. */
async function meaningsOf(typed: string, cwd: string): Promise<string[]> {
  const { followedSourceOf } = await import('../../domain/following/api.js');
  const { absolutePath } = await import('../support/model-path.js');
  return [...new Set([absolutePath(typed, cwd), typed])].flatMap((each) => {
    try {
      return [followedSourceOf(each)];
    } catch (error) {
      if (error instanceof Refusal) return [];
      throw error;
    }
  });
}
