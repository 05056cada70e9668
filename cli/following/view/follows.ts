import type { Follow } from '../../../client/api.js';
import type { Colors } from '../../support/view/terminal.js';
import { age, factTable, oneLine } from '../../support/view/text.js';

export function followList(follows: Follow[], colors: Colors): string {
  if (follows.length === 0) return 'Nothing is followed.';
  return follows.map((each) => `${colors.bold(oneLine(each.source))}\n${factsOf(each, colors)}`).join('\n\n');
}

export function followedText({ source, waiting }: Follow, slipway: string, { bold }: Colors): string {
  const isRepo = !/^(\/|s3:)/.test(source);
  const first = isRepo ? 'Its newest commit is' : 'The checkpoints that are there now are';
  return [
    `Following ${isRepo ? 'the Hub repo ' : ''}${bold(oneLine(source))}`,
    ...waiting.map((each) => `  ${oneLine(each)}`),
    `${first} submitted first, and then each new one. This goes on in the background.`,
    `See how it stands with \`${slipway} follow --list\`, and end it with \`${slipway} unfollow\`.`,
  ].join('\n');
}

function factsOf(follow: Follow, colors: Colors): string {
  const { follow_id, developer_uid, status, submitted, last_checkpoint: last, last_look_at, last_error } = follow;
  const lines = (texts: string[]): string => texts.map(oneLine).join('\n');
  return factTable(
    [
      ['Follow', `${follow_id}, by ${developer_uid}${status === 'stopped' ? ', stopped' : ''}`],
      ['Submitted', String(submitted)],
      ['Last checkpoint', last && `${last.source}, ${age(last.time)}, as ${last.submission_id} (${last.status})`],
      ['Last look', last_look_at ? age(last_look_at) : 'none yet'],
      ['Waiting', lines(follow.waiting)],
      ['Missed', lines(follow.missed.map((each) => `${each} was deleted before it could be submitted`))],
      ['Error', last_error],
    ],
    colors,
  );
}
