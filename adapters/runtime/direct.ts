import { Agent, type Dispatcher } from 'undici';
import { codeOf } from '../../domain/support/errors.js';
import type { Answer, Endpoint } from './runtime.js';

/** A Service balances connections and not requests, so one that was kept for long would starve a new replica. */
const REUSE_MS = 1000;
/** A slow model may think for as long as it likes. */
const UNTIMED = { headersTimeout: 0, bodyTimeout: 0 };
const CLOSED = ['UND_ERR_SOCKET', 'ECONNRESET', 'EPIPE'];

// They take no proxy.
const kept = new Agent({ ...UNTIMED, keepAliveTimeout: REUSE_MS, keepAliveMaxTimeout: REUSE_MS, clientTtl: REUSE_MS });
const fresh = new Agent({ ...UNTIMED, pipelining: 0 });

/** A service at an address that this process can reach. */
export function directEndpoint(base: string, apiKey?: string): Endpoint {
  const { origin, pathname } = new URL(base);
  const prefix = pathname.replace(/\/$/, '');
  const headers = ['content-type', 'application/json', ...(apiKey ? ['authorization', `Bearer ${apiKey}`] : [])];
  return {
    fetch: (path, { method, json, signal }) => {
      const request = { origin, path: prefix + path, method, headers, body: JSON.stringify(json) };
      const began = performance.now();
      return send(kept, request, signal).catch((error: unknown) => {
        // llama-server closes a connection after a stream, unannounced, and the next request on it is lost unread.
        if (!CLOSED.includes(codeOf(error) ?? '') || performance.now() - began > REUSE_MS) throw error;
        // Once, and on a connection of its own, lest a prompt that crashes one replica go on to crash them all.
        return send(fresh, request, signal);
      });
    },
  };
}

function send(agent: Agent, request: Dispatcher.DispatchOptions, signal?: AbortSignal): Promise<Answer> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    agent.dispatch(request, new Transfer(resolve, reject, signal));
  });
}

/** One request and its answer. It makes no Node stream of the body, which would cost more than all the rest. */
class Transfer implements Dispatcher.DispatchHandler {
  private readonly chunks: Uint8Array[] = [];
  private end: { error?: Error } | undefined;
  private wake: (() => void) | undefined;
  private controller: Dispatcher.DispatchController | undefined;
  private readonly leave = (): void => this.finish(this.signal!.reason as Error);

  constructor(
    private readonly resolve: (answer: Answer) => void,
    private readonly reject: (error: Error) => void,
    private readonly signal?: AbortSignal,
  ) {
    signal?.addEventListener('abort', this.leave);
  }

  onRequestStart(controller: Dispatcher.DispatchController): void {
    if (this.end?.error) controller.abort(this.end.error);
    else this.controller = controller;
  }

  onResponseStart(_: unknown, status: number): void {
    this.resolve({ status, body: this.body() });
  }

  onResponseData(_: unknown, chunk: Uint8Array): void {
    this.chunks.push(chunk);
    this.wake?.();
  }

  onResponseEnd(): void {
    this.finish();
  }

  onResponseError(_: unknown, error: Error): void {
    this.finish(error);
  }

  private async *body(): AsyncGenerator<Uint8Array> {
    try {
      while (this.chunks.length > 0 || !this.end) {
        if (this.chunks.length > 0) yield this.chunks.shift()!;
        else await new Promise<void>((wake) => (this.wake = wake));
      }
      if (this.end.error) throw this.end.error;
    } finally {
      if (!this.end) this.finish(new Error('The reader left'));
    }
  }

  private finish(error?: Error): void {
    if (this.end) return;
    this.end = { error };
    this.signal?.removeEventListener('abort', this.leave);
    this.wake?.();
    if (!error) return;
    this.reject(error);
    this.controller?.abort(error);
  }
}
