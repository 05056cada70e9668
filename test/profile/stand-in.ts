import { once } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';

/** One streamed request to the stand-in, and the ways to answer it. */
export interface Turn {
  /** Counted from 1. */
  number: number;
  /** On the clock of `performance.now`. */
  arrived: number;
  wanted: number;
  body: { prompt: number[]; stream?: boolean };
  response: ServerResponse;
  event: (document: object) => void;
  token: (content?: string) => void;
  /** Ends the reply as a whole one, but for `changes`. */
  finish: (changes?: object) => void;
}

/** Speaks as much of llama-server's protocol as the load generator needs, and leaves each reply to `answer`. */
export async function startStandIn(answer: (turn: Turn) => void, port = 0) {
  let number = 0;
  const server = createServer((request, response) => {
    const arrived = performance.now();
    if (request.url === '/health') return void response.end('{"status":"ok"}');
    const handle = (body: unknown) => {
      const { content, prompt, n_predict } = body as { content: string; prompt: number[]; n_predict: number };
      if (request.url === '/tokenize') return void response.end(JSON.stringify({ tokens: [...Buffer.from(content)] }));
      const event = (document: object) => void response.write(`data: ${JSON.stringify(document)}\n\n`);
      const counts = { tokens_evaluated: prompt.length, tokens_predicted: n_predict };
      const finish = (changes = {}) => {
        event({ content: '', stop: true, ...counts, timings: { prompt_n: prompt.length }, ...changes });
        response.end();
      };
      const token = (content = ' word') => event({ index: 0, content, tokens: [1], stop: false, ...counts });
      answer({
        number: ++number,
        arrived,
        wanted: n_predict,
        body: body as Turn['body'],
        response,
        event,
        token,
        finish,
      });
    };
    json(request).then(handle, () => response.destroy());
  });
  await once(server.listen(port, '127.0.0.1'), 'listening');
  const close = () => void server.close().closeAllConnections();
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, close };
}
