import type { ErrorBody } from '../domain/submission/api.js';
import { rootMessageOf, type Fault } from '../domain/support/errors.js';
import { parseJson } from '../domain/parsing/json.js';

/** The server answered, and refused. */
export class ApiError extends Error {
  override readonly name = 'ApiError';

  constructor(
    readonly status: number,
    readonly code: string,
    message: string,
    readonly faults: Fault[] = [],
  ) {
    super(message);
  }
}

/** The server did not answer. */
export class UnreachableError extends Error {
  override readonly name = 'UnreachableError';
}

export type Upload = AsyncIterable<Uint8Array>;

/** The part of `fetch` that the client uses. */
export type Transport = (
  url: string,
  request: {
    method: string;
    headers: Record<string, string>;
    body?: string | Uint8Array | Upload;
    duplex?: 'half';
    signal: AbortSignal;
  },
) => Promise<Pick<Response, 'ok' | 'status' | 'text'> & { body?: AsyncIterable<Uint8Array> | null }>;

// eslint-disable-next-line @typescript-eslint/no-unnecessary-type-assertion -- A browser's `fetch` has other types.
const ownFetch: Transport = (url, request) => fetch(url, request as never);

export interface ClientOptions {
  url: string;
  apiKey: string;
  /** How long `submit`, `resubmit` and `follow` keep trying a server that has gone, as during a restart. Default 60. */
  reconnectSeconds?: number;
  /** Default: `fetch`. */
  transport?: Transport;
}

export interface Call {
  body?: unknown;
  /** Sent as it is, in place of `body`. */
  upload?: string | Uint8Array | Upload;
  headers?: Record<string, string>;
  signal?: AbortSignal;
  /** Default 30; 0 for none. */
  timeoutSeconds?: number;
  /** Reads a successful answer's body in place of `text`. */
  read?: (body: AsyncIterable<Uint8Array>) => Promise<string>;
}

/** How the client's calls reach the server. */
export class Connection {
  constructor(private readonly options: ClientOptions) {}

  get url(): string {
    return this.options.url.replace(/\/+$/, '');
  }

  protected async reconnecting<Result>(call: () => Promise<Result>): Promise<Result> {
    let giveUpAt: number | undefined;
    for (;;) {
      try {
        return await call();
      } catch (error) {
        const gone =
          error instanceof UnreachableError ||
          (error instanceof ApiError && error.status >= 502 && error.status <= 504);
        giveUpAt ??= Date.now() + (this.options.reconnectSeconds ?? 60) * 1000;
        if (!gone || Date.now() >= giveUpAt) throw error;
        await new Promise((resolve) => setTimeout(resolve, 250));
      }
    }
  }

  protected async call<Result>(method: string, path: string, call: Call = {}): Promise<Result> {
    const { body, signal, timeoutSeconds = 30 } = call;
    const { url, apiKey, transport = ownFetch } = this.options;
    const limits = [signal, timeoutSeconds ? AbortSignal.timeout(timeoutSeconds * 1000) : undefined];
    let response: Awaited<ReturnType<Transport>>;
    let text: string;
    try {
      response = await transport(this.url + path, {
        method,
        headers: {
          authorization: `Bearer ${apiKey}`,
          ...(body !== undefined && { 'content-type': 'application/json' }),
          ...call.headers,
        },
        body: call.upload ?? (body === undefined ? undefined : JSON.stringify(body)),
        ...(typeof call.upload === 'object' && { duplex: 'half' }),
        signal: AbortSignal.any(limits.filter((limit) => limit !== undefined)),
      });
      text = await (call.read && response.ok && response.body ? call.read(response.body) : response.text());
    } catch (error) {
      signal?.throwIfAborted();
      throw new UnreachableError(`Cannot reach Slipway at ${url}: ${rootMessageOf(error)}`, { cause: error });
    }

    const document = parseJson(text);
    if (response.ok && document !== undefined) return document as Result;
    const { error } = (document ?? {}) as Partial<ErrorBody>;
    if (error?.code) throw new ApiError(response.status, error.code, error.message, error.faults);
    if (response.status === 413) {
      const message = `A proxy in front of ${url} refuses a body this large. Ask the operator to raise its limit, which must be at least 8 MiB for uploads.`;
      throw new ApiError(413, 'invalid_input', message);
    }
    throw new UnreachableError(`What answers at ${url} is not Slipway (HTTP ${response.status}). Check the address.`);
  }
}

export function queryOf(fields: Record<string, string | number | undefined>): string {
  return String(
    new URLSearchParams(
      Object.entries(fields).flatMap(([key, value]): [string, string][] =>
        value === undefined ? [] : [[key, String(value)]],
      ),
    ),
  );
}
