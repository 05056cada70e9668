import { createInterface } from 'node:readline';
import { ApiError, type ChatInput } from '../../client/api.js';
import type { Context } from '../support/context.js';
import { explain, Interrupted } from '../support/exit.js';
import { NAMES, type Ask } from './ask.js';
import { EMPTY_REPLY, ReplyPrinter, replyDetails, type DetailFlags } from './view/reply.js';

/** An interactive conversation on the terminal, until Ctrl-D. */
export async function converse({ terminal, host }: Context, id: string, ask: Ask, shown: DetailFlags): Promise<void> {
  const { bold, cyan } = terminal.colors;
  const lines = createInterface({ input: host.stdin, output: host.stdout, prompt: bold('you> ') });
  const stop = new AbortController();
  let open = true;
  lines.once('close', () => (open = false));
  lines.once('SIGINT', () => {
    stop.abort();
    lines.close();
  });

  terminal.note(`Talking to ${id}. Ctrl-D leaves.`);
  const history: ChatInput['chat_history'] = [];
  const printer = new ReplyPrinter(host.stdout, `${cyan('bot>')} `);
  lines.prompt();
  try {
    for await (const line of lines) {
      const message = line.trim();
      const reply = message ? await replyTo(message) : undefined;
      if (reply === '') terminal.note(EMPTY_REPLY);
      if (reply) history.push({ sender: NAMES.user_name, message }, { sender: NAMES.bot_name, message: reply });
      if (open) lines.prompt();
    }
  } finally {
    lines.close();
    terminal.print('');
  }

  /** A message that is refused, as one too long is, does not cost the conversation. */
  async function replyTo(message: string): Promise<string | undefined> {
    try {
      const reply = await ask(message, { history, signal: stop.signal, printer });
      terminal.note(replyDetails(reply, shown));
      return reply.model_output.trim();
    } catch (error) {
      if (stop.signal.aborted) throw new Interrupted();
      if (!(error instanceof ApiError)) throw error;
      terminal.error(explain(error, host.env).message);
      return undefined;
    }
  }
}
