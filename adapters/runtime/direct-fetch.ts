import { Agent, fetch, type RequestInit } from 'undici';

// No keep-alive: llama-server closes a connection after a stream, unannounced, and would lose the next request on it.
const dispatcher = new Agent({ headersTimeout: 0, bodyTimeout: 0, pipelining: 0 });

/** Takes no proxy and sets no time limit: a slow model on a laptop may think for longer than `fetch` would wait. */
export function directFetch(url: string, init: RequestInit): Promise<Response> {
  return fetch(url, { ...init, dispatcher });
}
