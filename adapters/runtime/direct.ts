import { Agent, request, type IncomingMessage, type RequestOptions } from 'node:http';
import type { Duplex } from 'node:stream';
import { codeOf } from '../../domain/support/errors.js';
import type { Endpoint } from './runtime.js';

/** A Service balances connections and not requests, so one that was kept for long would starve a new replica. */
const REUSE_MS = 1000;

class BriefAgent extends Agent {
  private readonly firstFreed = new WeakMap<Duplex, number>();

  override keepSocketAlive(socket: Duplex): boolean {
    if (!this.firstFreed.has(socket)) this.firstFreed.set(socket, performance.now());
    return performance.now() - this.firstFreed.get(socket)! < REUSE_MS && Boolean(super.keepSocketAlive(socket));
  }
}

/** It takes no proxy. Its timeout closes only idle connections: a slow model may think for as long as it likes. */
const agent = new BriefAgent({ keepAlive: true, timeout: REUSE_MS });

/** A service at an address that this process can reach. */
export function directEndpoint(base: string, apiKey?: string): Endpoint {
  const headers = { ...(apiKey && { authorization: `Bearer ${apiKey}` }), 'content-type': 'application/json' };
  return {
    fetch: async (path, { method, json, signal }) => {
      const body = await send(base + path, { method, headers, agent }, JSON.stringify(json), signal);
      return { status: body.statusCode ?? 0, body };
    },
  };
}

function send(url: string, options: RequestOptions, body?: string, signal?: AbortSignal): Promise<IncomingMessage> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const began = performance.now();
    let isAnswered = false;
    const sent = request(url, options, (response) => ((isAnswered = true), resolve(response)));
    const abort = (): void => void sent.destroy(signal?.reason as Error);
    signal?.addEventListener('abort', abort);
    sent.once('close', () => signal?.removeEventListener('abort', abort));
    sent.on('error', (error) => {
      // llama-server closes a connection after a stream, unannounced, and the next request on it is lost unread.
      const wasClosed = sent.reusedSocket && !isAnswered && ['ECONNRESET', 'EPIPE'].includes(codeOf(error) ?? '');
      // Once, and on a connection of its own, lest a prompt that crashes one replica go on to crash them all.
      if (wasClosed && performance.now() - began < REUSE_MS)
        resolve(send(url, { ...options, agent: false }, body, signal));
      else reject(error);
    });
    sent.end(body);
  });
}
