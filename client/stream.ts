import { createParser } from 'eventsource-parser';
import type { ErrorBody } from '../domain/submission/api.js';
import type { ChatReply } from '../domain/inference/chat.js';

export type LastEvent = { reply: ChatReply } | (ErrorBody & { status: number });

/** Passes on the pieces of a streamed reply, and returns the JSON of the event that ends it. */
export async function readReply(body: AsyncIterable<Uint8Array>, onText: (text: string) => void): Promise<string> {
  let last: string | undefined;
  const parser = createParser({
    onEvent: ({ data }) => {
      const { text } = JSON.parse(data) as { text?: string };
      if (text === undefined) last = data;
      else onText(text);
    },
  });
  const decoder = new TextDecoder();
  for await (const chunk of body) parser.feed(decoder.decode(chunk, { stream: true }));
  if (last === undefined) throw new Error('the reply broke off');
  return last;
}
