import { Connection, SlipwayClient, type KeyHolder, type Transport } from '../client/api.js';
import { ACTING_AS, signatureOf } from '../domain/access/keys.js';
import { parseJson } from '../domain/parsing/json.js';
import type { ErrorBody } from '../domain/submission/api.js';

/** Not every browser can iterate a stream. */
export async function* chunksOf(stream: ReadableStream<Uint8Array>): AsyncGenerator<Uint8Array> {
  const reader = stream.getReader();
  for (let read; !(read = await reader.read()).done;) yield read.value;
}

const transport: Transport = async (url, { body, duplex, ...request }) => {
  // A browser streams a body only over HTTP/2.
  const parts: Uint8Array[] = [];
  const isStream = typeof body === 'object' && Symbol.asyncIterator in body;
  if (isStream) for await (const part of body) parts.push(part);
  const response = await fetch(url, {
    ...request,
    body: isStream ? new Blob(parts as BlobPart[]) : (body as BodyInit),
  });
  const { ok, status } = response;
  return { ok, status, text: () => response.text(), body: response.body && chunksOf(response.body) };
};

let user: { signature: string; onGone: (why: string) => void } | undefined;

/** From now on the server refuses whatever `api` asks if the cookie has become another's. `onGone` is then told. */
export function actAs(me: KeyHolder, onGone: (why: string) => void): void {
  user = { signature: signatureOf(me), onGone };
}

const asUser: Transport = async (url, request) => {
  const asker = user!;
  const response = await transport(url, { ...request, headers: { ...request.headers, [ACTING_AS]: asker.signature } });
  if (response.ok) return response;
  const text = await response.text();
  const { error } = (parseJson(text) ?? {}) as Partial<ErrorBody>;
  if (asker === user && (error?.code === 'unauthorized' || error?.code === 'other_user')) asker.onGone(error.message);
  return { ...response, text: () => Promise.resolve(text) };
};

/** With no key, the session's cookie speaks for it. Nothing is sent again unless the user asks again. */
export const api = new SlipwayClient({ url: location.origin, apiKey: '', transport: asUser, reconnectSeconds: 0 });

export class Session extends Connection {
  constructor(apiKey = '') {
    super({ url: location.origin, apiKey, transport });
  }

  current(): Promise<KeyHolder> {
    return this.call('GET', '/api/session');
  }

  begin(): Promise<KeyHolder> {
    return this.call('POST', '/api/session');
  }

  redeem(link: string): Promise<KeyHolder> {
    return this.call('POST', '/api/session/redeem', { body: { link } });
  }

  end(): Promise<unknown> {
    return this.call('POST', '/api/session/end');
  }
}
