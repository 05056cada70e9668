import { Readable } from 'node:stream';
import { Agent, EnvHttpProxyAgent, type Dispatcher } from 'undici';
import { codeOf, Refusal } from '../../../domain/support/errors.js';

interface SignedRequest {
  protocol: string;
  hostname: string;
  port?: number;
  method: string;
  path: string;
  query?: Record<string, string | string[] | null>;
  headers: Record<string, string>;
  body?: string | Uint8Array;
}

interface Answer {
  response: { statusCode: number; headers: Record<string, string>; body: Readable };
}

const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;
const SLICE_BYTES = 2 ** 18;

/** Carries the SDK's requests. Its own handler knows no proxy variables, and would wait for ever on a silent server. */
export class Transport {
  /** Where a server has said that the bucket really is. */
  bucketRegion: string | undefined;
  private readonly direct: Dispatcher;
  private readonly proxied: Dispatcher;

  constructor(env: NodeJS.ProcessEnv, stallSeconds: number) {
    const stall = stallSeconds * 1000;
    const limits = { connectTimeout: Math.min(stall, 10_000), headersTimeout: stall, bodyTimeout: stall };
    this.direct = new Agent(limits);
    this.proxied = new EnvHttpProxyAgent({
      ...limits,
      httpProxy: proxyOf(env, 'HTTP_PROXY'),
      httpsProxy: proxyOf(env, 'HTTPS_PROXY'),
      noProxy: env.no_proxy || env.NO_PROXY || '',
    });
  }

  async handle(request: SignedRequest, { abortSignal }: { abortSignal?: unknown } = {}): Promise<Answer> {
    const { protocol, hostname, port, method, path, query = {}, headers, body } = request;
    const search = Object.entries(query)
      .flatMap(([name, values]) => [values].flat().map((value) => `${escaped(name)}=${escaped(value ?? '')}`))
      .join('&');
    try {
      const answer = await (LOOPBACK.test(hostname) ? this.direct : this.proxied).request({
        origin: `${protocol}//${hostname}${port ? `:${port}` : ''}`,
        path: search ? `${path}?${search}` : path,
        method,
        headers,
        // In slices, since each one written shows that a slow upload has not stalled.
        body: body instanceof Uint8Array && body.length > SLICE_BYTES ? Readable.from(slicesOf(body)) : body,
        signal: abortSignal,
      });
      // A body that fails while nobody reads it must not end the process. Reading it still throws.
      answer.body.on('error', () => undefined);
      const region = answer.headers['x-amz-bucket-region'];
      if (answer.statusCode >= 300 && typeof region === 'string') this.bucketRegion = region;
      const flat = Object.entries(answer.headers).map(([name, value]) => [name, String(value)] as const);
      return { response: { statusCode: answer.statusCode, headers: Object.fromEntries(flat), body: answer.body } };
    } catch (error) {
      // By this name the SDK knows that a request is worth repeating.
      if (/^UND_ERR_(\w+_TIMEOUT|SOCKET)$/.test(codeOf(error) ?? '')) (error as Error).name = 'TimeoutError';
      throw error;
    }
  }

  destroy(): void {
    for (const dispatcher of [this.direct, this.proxied]) dispatcher.destroy().catch(() => undefined);
  }
}

function* slicesOf(bytes: Uint8Array): Generator<Uint8Array> {
  for (let at = 0; at < bytes.length; at += SLICE_BYTES) yield bytes.subarray(at, at + SLICE_BYTES);
}

function escaped(text: string): string {
  return encodeURIComponent(text).replace(/[!'()*]/g, (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`);
}

/** As with curl, the scheme may be left out. The message leaves out the value, which may hold a password. */
function proxyOf(env: NodeJS.ProcessEnv, name: string): string {
  const value = env[name.toLowerCase()] || env[name] || '';
  const url = !value || value.includes('://') ? value : `http://${value}`;
  if (url && !isHttpUrl(url)) throw new Refusal(`${name} is not an http or https URL. Correct it or unset it.`);
  return url;
}

export function isHttpUrl(text: string): boolean {
  return /^https?:\/\//i.test(text) && URL.canParse(text);
}
