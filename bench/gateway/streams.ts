import { text } from 'node:stream/consumers';
import { createParser } from 'eventsource-parser';
import { ChatClient, isWhole, type Target } from './client.js';
import { TRICKLED_TOKENS } from './reply.js';

interface Chunk {
  choices?: { delta?: { content?: string } }[];
}

/** Reads `count` streams to their ends. It throws unless each is whole, and all had a token before any had its last. */
export async function holdStreams(target: Target, count: number): Promise<void> {
  const client = new ChatClient(target);
  const spans = await Promise.all(Array.from({ length: count }, () => readStream(client))).finally(() =>
    client.close(),
  );
  const firstEnd = Math.min(...spans.map(({ last }) => last));
  const open = spans.filter(({ first }) => first < firstEnd).length;
  if (open < count) throw new Error(`Only ${open} of ${count} streams were open at once`);
}

/** Returns when its first and last tokens came. */
async function readStream(client: ChatClient): Promise<{ first: number; last: number }> {
  const response = await client.post({ max_tokens: TRICKLED_TOKENS, stream: true });
  if (response.statusCode !== 200) throw new Error(`A stream got ${response.statusCode}: ${await text(response)}`);

  const seen = { content: '', first: Infinity, last: 0, closing: '' };
  const parser = createParser({
    onEvent: ({ data }) => {
      seen.closing = data;
      const piece = data === '[DONE]' ? undefined : (JSON.parse(data) as Chunk).choices?.[0]?.delta?.content;
      if (!piece) return;
      seen.content += piece;
      seen.last = performance.now();
      seen.first = Math.min(seen.first, seen.last);
    },
  });
  for await (const piece of response.setEncoding('utf8')) parser.feed(piece as string);
  if (seen.closing !== '[DONE]' || !isWhole(seen.content, TRICKLED_TOKENS))
    throw new Error(`A stream ended with ${seen.closing}, after ${JSON.stringify(seen.content)}`);
  return seen;
}
