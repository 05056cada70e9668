import { Option } from 'commander';
import type { ReplyOutcome } from '../../domain/safety/record.js';
import { stateOf } from '../measurement/state.js';
import type { CommandDefinition } from '../support/command.js';
import type { Context } from '../support/context.js';
import { EXAMPLE_ID, idArgument } from '../support/flags.js';
import { lookUp } from '../support/lookup.js';
import { counted } from '../support/view/text.js';

export const repliesCommand: CommandDefinition = {
  name: 'replies',
  summary: 'Show the replies that the judge flagged',
  examples: [EXAMPLE_ID, `${EXAMPLE_ID} --outcome unscored`, `${EXAMPLE_ID} --outcome all --json`],
  flags: (command) =>
    command
      .addArgument(idArgument())
      .addOption(
        new Option('--outcome <outcome>', 'which replies')
          .choices(['flagged', 'unscored', 'safe', 'all'])
          .default('flagged'),
      ),
  handler: replies,
};

async function replies(context: Context, id: string, options: { outcome: ReplyOutcome | 'all' }): Promise<void> {
  const { judgeText } = await import('./view/details.js');
  const { replyText } = await import('./view/replies.js');
  const { terminal, slipway } = context;
  const outcome = options.outcome === 'all' ? undefined : options.outcome;
  const client = await context.connect();
  const record = await lookUp(context, client, id);
  const found = await client.replies(id, { outcome });

  const state = stateOf(record, 'safety');
  if (state === undefined) {
    terminal.note(`${id} has not been scored. \`${slipway} score ${id}\` scores a deployed model.`);
  } else if (state === 'skipped') {
    terminal.note(`${id} was not scored: ${record.safety?.reason}`);
  } else {
    const kind = outcome ?? 'judged';
    const amount = counted(found.replies.length, `${kind} reply`, `${kind} replies`);
    const judge = found.judge ? ` The judge is ${judgeText(found.judge)}.` : '';
    terminal.note(`${id} has ${amount}${state === 'running' ? ' so far' : ''}.${judge}`);
  }
  if (found.replies.length === 0) terminal.result(found);
  else terminal.result(found, (colors) => found.replies.map((reply) => replyText(reply, colors)).join('\n\n'));
}
