import { ApiError, type SlipwayClient } from '../../client/api.js';
import { canPreview } from '../../domain/submission/status.js';
import { Refusal } from '../../domain/support/errors.js';
import type { CommandDefinition } from '../support/command.js';
import type { Context } from '../support/context.js';
import { EXAMPLE_ID, idArgument } from '../support/flags.js';
import { lookUp, withIdSuggestion } from '../support/lookup.js';
import type { DetailFlags } from './view/reply.js';

interface Flags extends DetailFlags {
  memory?: string;
  preview?: boolean;
}

export const chatCommand: CommandDefinition = {
  name: 'chat',
  summary: 'Talk to a deployed model, by its id or an alias',
  examples: [
    EXAMPLE_ID,
    `${EXAMPLE_ID} "Name three rivers."`,
    `${EXAMPLE_ID} --memory "You are a pirate." < question.txt`,
    'production --show-input --candidates',
  ],
  flags: (command) =>
    command
      .addArgument(idArgument('a submission id or an alias'))
      .argument('[message]', 'one message; without it, piped input or an interactive conversation')
      .option('--memory <text>', 'who the bot is: the system message')
      .option('--preview', 'talk to a pending model as soon as it is verified, before its latency check')
      .option('--show-input', 'also print exactly what the model was given')
      .option('--candidates', 'also print every sampled reply, with its score'),
  handler: chat,
};

async function chat(context: Context, id: string, argument: string | undefined, flags: Flags): Promise<void> {
  const { pipedText } = await import('../support/input.js');
  const { createAsk } = await import('./ask.js');
  const { converse } = await import('./conversation.js');
  const { EMPTY_REPLY, ReplyPrinter, replyDetails } = await import('./view/reply.js');

  const { terminal, host } = context;
  const client = await context.connect();
  const ask = createAsk(context, client, id, flags);
  const isPending = flags.preview && (await untilVerified(context, client, id));

  if (argument === undefined && host.stdin.isTTY && !terminal.json) {
    if (isPending) return converse(context, id, ask, flags);
    await withIdSuggestion(context, client, id, client.checkModel(id)).catch((error: unknown) => {
      if (!(error instanceof ApiError && error.code === 'model_unavailable')) throw error;
    });
    return converse(context, id, ask, flags);
  }
  const message = argument?.trim() ?? (await pipedText(host));
  if (!message) throw new Refusal('Give a message after the id, or pipe one in.');
  const printer = terminal.json ? undefined : new ReplyPrinter(host.stdout);
  const reply = await withIdSuggestion(context, client, id, ask(message, { printer }));
  if (!reply.model_output.trim()) terminal.note(EMPTY_REPLY);
  terminal.result(reply);
  if (!terminal.json) terminal.note(replyDetails(reply, flags));
}

/** Returns whether the model is still pending. */
async function untilVerified(context: Context, client: SlipwayClient, id: string): Promise<boolean> {
  const { status } = await lookUp(context, client, id);
  if (status !== 'pending') return false;
  context.terminal.note(`${id} is not deployed yet. It answers once it is verified, and its latency check then waits.`);
  for await (const { submission } of client.follow(id)) {
    if (submission.status !== 'pending') return false;
    if (canPreview(submission)) break;
  }
  return true;
}
