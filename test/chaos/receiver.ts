import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';

/** A webhook's receiver, which notes the events that it is told of. */
export async function startReceiver() {
  const cursors = new Set<number>();
  const server = createServer((request, response) => {
    json(request).then(
      (body) => {
        cursors.add((body as { data: { cursor: number } }).data.cursor);
        response.end();
      },
      () => response.destroy(),
    );
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return { url, cursors, close: () => server.close().closeAllConnections() };
}

export type Receiver = Awaited<ReturnType<typeof startReceiver>>;
