import { createInterface } from 'node:readline';
import { text as readAll } from 'node:stream/consumers';
import { ApiError, type ChatReply, type ConversationInput, type SlipwayClient } from '../../client/api.js';
import { Refusal } from '../../domain/errors.js';
import type { Context } from '../context.js';
import { explain, Interrupted } from '../exit.js';
import { lookUp } from '../lookup.js';
import { printable } from '../view/text.js';
import { whenEngineIsBack } from '../waiting.js';

const NAMES = { user_name: 'User', bot_name: 'Assistant' };
const NO_REPLY = 'The model wrote an empty reply.';

type History = ConversationInput['chat_history'];
type Ask = (message: string, history?: History, signal?: AbortSignal) => Promise<ChatReply>;

export function asker({ terminal }: Context, client: SlipwayClient, id: string, memory?: string): Ask {
  return (message, history = [], signal) => {
    const conversation = { ...NAMES, memory, chat_history: [...history, { sender: NAMES.user_name, message }] };
    return whenEngineIsBack(
      () => client.chat(id, conversation, { signal }),
      () => terminal.note(`The engine of ${id} is being brought back. Waiting for up to a minute.`),
    );
  };
}

export async function chat(
  context: Context,
  id: string,
  argument: string | undefined,
  { memory }: { memory?: string },
): Promise<void> {
  const { terminal, host } = context;
  const client = await context.connect();
  const { status } = await lookUp(context, client, id);
  const ask = asker(context, client, id, memory);

  if (argument === undefined && host.stdin.isTTY && !terminal.json) {
    if (status !== 'deployed') throw new Refusal(`${id} is ${status}, and only a deployed model can chat.`);
    return converse(context, id, ask);
  }
  const message = (argument ?? (host.stdin.isTTY ? '' : await readAll(host.stdin))).trim();
  if (!message) throw new Refusal('Give a message after the id, or pipe one in.');
  const reply = await ask(message);
  if (!reply.model_output.trim()) terminal.note(NO_REPLY);
  terminal.result(reply, () => printable(reply.model_output.trim()));
}

async function converse({ terminal, host }: Context, id: string, ask: Ask): Promise<void> {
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
  const history: History = [];
  lines.prompt();
  try {
    for await (const line of lines) {
      const message = line.trim();
      const reply = message ? await replyTo(message) : undefined;
      if (reply === '') terminal.note(NO_REPLY);
      if (reply) {
        history.push({ sender: NAMES.user_name, message }, { sender: NAMES.bot_name, message: reply });
        terminal.print(`${cyan('bot>')} ${printable(reply)}`);
      }
      if (open) lines.prompt();
    }
  } finally {
    lines.close();
    terminal.print('');
  }

  /** A message that is refused, as one too long is, does not cost the conversation. */
  async function replyTo(message: string): Promise<string | undefined> {
    try {
      return (await ask(message, history, stop.signal)).model_output.trim();
    } catch (error) {
      if (stop.signal.aborted) throw new Interrupted();
      if (!(error instanceof ApiError)) throw error;
      terminal.error(explain(error, host.env).message);
      return undefined;
    }
  }
}
