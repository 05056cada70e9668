import { createInterface } from 'node:readline';
import { ApiError, type ChatInput, type ChatReply, type SlipwayClient } from '../../client/api.js';
import { Refusal } from '../../domain/support/errors.js';
import { canPreview } from '../../domain/submission/status.js';
import type { Context } from '../support/context.js';
import { explain, Interrupted } from '../support/exit.js';
import { pipedText } from '../support/input.js';
import { lookUp, suggesting } from '../support/lookup.js';
import { ReplyPrinter, replyDetails, type Shown } from './view/reply.js';
import { whenEngineIsBack } from '../support/waiting.js';

const NAMES = { user_name: 'User', bot_name: 'Assistant' };
const NO_REPLY = 'The model wrote an empty reply.';

interface Flags extends Shown {
  memory?: string;
  preview?: boolean;
}

interface Turn {
  history?: ChatInput['chat_history'];
  generation_params?: ChatInput['generation_params'];
  signal?: AbortSignal;
  printer?: ReplyPrinter;
}

type Ask = (message: string, turn?: Turn) => Promise<ChatReply>;

export function asker(
  { terminal }: Context,
  client: SlipwayClient,
  id: string,
  { memory, candidates, preview }: Flags = {},
): Ask {
  return (message, { history = [], generation_params, signal, printer } = {}) => {
    const request = {
      ...NAMES,
      memory,
      candidates,
      preview,
      generation_params,
      chat_history: [...history, { sender: NAMES.user_name, message }],
    };
    let hasBegun = false;
    const onText = printer && ((text: string) => ((hasBegun = true), printer.write(text)));
    // Another try would print a second reply after half of the first.
    const lastIfBegun = (error: unknown): never => {
      throw hasBegun && error instanceof ApiError ? new ApiError(error.status, 'engine_error', error.message) : error;
    };
    return whenEngineIsBack(
      () =>
        client
          .chat(id, request, { signal, onText })
          .catch(lastIfBegun)
          .finally(() => printer?.end()),
      () => terminal.note(`The engine of ${id} is being brought back. Waiting for up to a minute.`),
    );
  };
}

export async function chat(context: Context, id: string, argument: string | undefined, flags: Flags): Promise<void> {
  const { terminal, host } = context;
  const client = await context.connect();
  const ask = asker(context, client, id, flags);
  const isPending = flags.preview && (await untilVerified(context, client, id));

  if (argument === undefined && host.stdin.isTTY && !terminal.json) {
    if (isPending) return converse(context, id, ask, flags);
    await suggesting(context, client, id, client.checkModel(id)).catch((error: unknown) => {
      if (!(error instanceof ApiError && error.code === 'model_unavailable')) throw error;
    });
    return converse(context, id, ask, flags);
  }
  const message = argument?.trim() ?? (await pipedText(host));
  if (!message) throw new Refusal('Give a message after the id, or pipe one in.');
  const printer = terminal.json ? undefined : new ReplyPrinter(host.stdout);
  const reply = await suggesting(context, client, id, ask(message, { printer }));
  if (!reply.model_output.trim()) terminal.note(NO_REPLY);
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

async function converse({ terminal, host }: Context, id: string, ask: Ask, shown: Shown): Promise<void> {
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
      if (reply === '') terminal.note(NO_REPLY);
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
