import { Connection, SlipwayClient, type Transport } from '../client/api.js';
import type { Caller } from '../domain/access/keys.js';

/** Not every browser can iterate a stream. */
const transport: Transport = async (url, { body, ...request }) => {
  const response = await fetch(url, { ...request, body: body as string | undefined });
  async function* chunks(): AsyncGenerator<Uint8Array> {
    const reader = response.body!.getReader();
    for (let read; !(read = await reader.read()).done;) yield read.value;
  }
  return { ok: response.ok, status: response.status, text: () => response.text(), body: chunks() };
};

/** With no key, the session's cookie speaks for it. */
export const api = new SlipwayClient({ url: location.origin, apiKey: '', transport, reconnectSeconds: 5 });

export class Session extends Connection {
  constructor(apiKey = '') {
    super({ url: location.origin, apiKey, transport });
  }

  current(): Promise<Caller> {
    return this.call('GET', '/api/session');
  }

  begin(): Promise<Caller> {
    return this.call('POST', '/api/session');
  }

  redeem(link: string): Promise<Caller> {
    return this.call('POST', '/api/session/redeem', { body: { link } });
  }

  end(): Promise<unknown> {
    return this.call('POST', '/api/session/end');
  }
}
