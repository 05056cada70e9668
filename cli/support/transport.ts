import type { IncomingMessage } from 'node:http';
import { text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import type { Transport } from '../../client/api.js';

/** Node's `fetch` takes longer to load than all the rest of `slipway status` takes to run. */
export const nodeTransport: Transport = async (url, { body, duplex, ...options }) => {
  const { request } = await (new URL(url).protocol === 'https:' ? import('node:https') : import('node:http'));
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    const sent = request(url, options, resolve).on('error', reject);
    if (typeof body === 'object' && !(body instanceof Uint8Array)) pipeline(body, sent).catch(reject);
    else sent.end(body);
  });
  const status = response.statusCode ?? 0;
  return { status, ok: status >= 200 && status < 300, body: response, text: () => text(response) };
};
