import { Agent, EnvHttpProxyAgent, request, type Dispatcher } from 'undici';
import { codeOf, Outage, Refusal, rootMessageOf } from '../../domain/support/errors.js';
import type { SourceOptions } from './source.js';

export interface HubResponse {
  status: number;
  body: Dispatcher.ResponseData['body'];
  /** From the last answer that had it: the Hub says things about a file that its CDN does not repeat. */
  header(name: string): string | undefined;
}

const DEFAULT_STALL_SECONDS = 30;
const MAX_REDIRECTS = 8;
const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;
const SET_TOKEN =
  'set HF_TOKEN to a token that may read it, and submit with --send-token (or, as an admin, run `slipway up` again)';

/** Requests about one repo, with the Hub's failures told apart. */
export class HubClient {
  private readonly origin: string;
  private readonly direct: Dispatcher;
  private readonly proxied: Dispatcher | undefined;

  constructor(
    private readonly repo: string,
    private readonly revision: string,
    private readonly options: SourceOptions,
  ) {
    const { endpoint, token, proxy, stallSeconds = DEFAULT_STALL_SECONDS } = options;
    if (!isHttpUrl(endpoint)) throw new Refusal('HF_ENDPOINT is not an http or https URL. Correct it or unset it.');
    if (token && !/^[!-~]+$/.test(token))
      throw new Refusal('HF_TOKEN has characters that no token has. Copy it again.');
    this.origin = new URL(endpoint).origin;
    const stall = stallSeconds * 1000;
    const limits = { connectTimeout: Math.min(stall, 10_000), headersTimeout: stall, bodyTimeout: stall };
    this.direct = new Agent(limits);
    this.proxied =
      proxy &&
      new EnvHttpProxyAgent({
        ...limits,
        httpProxy: proxyUrl('HTTP_PROXY', proxy.http),
        httpsProxy: proxyUrl('HTTPS_PROXY', proxy.https),
        noProxy: proxy.except,
      });
  }

  /** Follows redirects, and throws an `Outage` for whatever may pass. Any other status is the caller's to judge. */
  async send(method: 'GET' | 'HEAD', path: string, range?: string): Promise<HubResponse> {
    const { endpoint, token, signal } = this.options;
    const seen: Dispatcher.ResponseData['headers'][] = [];
    const header = (name: string): string | undefined => seen.findLast((it) => name in it)?.[name]?.toString();

    for (let url = new URL(endpoint + path); seen.length <= MAX_REDIRECTS;) {
      const headers = {
        'user-agent': 'slipway',
        'accept-encoding': 'identity',
        ...(range && { range }),
        ...(token && url.origin === this.origin && { authorization: `Bearer ${token}` }),
      };
      const dispatcher = (!LOOPBACK.test(url.hostname) && this.proxied) || this.direct;
      const answer = await request(url, { method, headers, dispatcher, signal }).catch((error: unknown) => {
        throw this.networkFault(error, url.origin);
      });
      // A body that fails while nobody reads it must not end the process. Reading it still throws.
      answer.body.on('error', () => undefined);
      const { location, 'content-length': _ofTheRedirect, ...lasting } = answer.headers;
      const response = { status: answer.statusCode, body: answer.body, header };
      const redirected = response.status >= 300 && response.status < 400 && typeof location === 'string';
      seen.push(redirected ? lasting : answer.headers);
      if (response.status < 300) return response;

      await answer.body.dump().catch(() => undefined);
      if (redirected && URL.canParse(location, url.href)) url = new URL(location, url);
      else if (isPassing(response.status) && !(method === 'HEAD' && response.status === 501)) throw this.busy(response);
      else return response;
    }
    throw new Outage(`The Hub at ${this.origin} keeps redirecting requests for ${this.repo}.`);
  }

  /** Whether a failed answer says only that one file is not there. */
  isAbsence(response: HubResponse): boolean {
    return response.status === 404 && (response.header('x-error-code') ?? 'EntryNotFound') === 'EntryNotFound';
  }

  refusal(response: HubResponse): Refusal {
    const { repo, revision, origin } = this;
    const code = response.header('x-error-code');
    const message = response.header('x-error-message') ?? '';
    if (code === 'GatedRepo')
      return new Refusal(`${repo} is gated. Ask for access at ${origin}/${repo}, and ${SET_TOKEN}.`);
    if (code === 'RevisionNotFound') {
      return new Refusal(`${repo} has no revision ${revision}. Give one of its branches, tags or commits after the @.`);
    }
    if (/is disabled/.test(message)) return new Refusal(`${repo} has been disabled on the Hub. Choose another repo.`);
    if (response.status === 401 && this.options.token && code !== 'RepoNotFound') {
      return new Refusal(`The Hub rejected HF_TOKEN when asked for ${repo}. Unset it, or ${SET_TOKEN}.`);
    }
    const fault = [401, 404].includes(response.status)
      ? `${repo} does not exist at ${origin}, or is private`
      : `The Hub at ${origin} will not serve ${repo} (HTTP ${response.status})`;
    return new Refusal(`${fault}. Check its name. If it is private, ${SET_TOKEN}.`);
  }

  networkFault(error: unknown, origin = this.origin): Error {
    this.options.signal?.throwIfAborted();
    const stalled = /^UND_ERR_(HEADERS|BODY)_TIMEOUT$/.test(codeOf(error) ?? '');
    const cause = stalled ? 'it stopped answering' : rootMessageOf(error) || codeOf(error);
    return new Outage(`Cannot get ${this.repo} from the Hub at ${origin}: ${cause}.`);
  }

  async close(): Promise<void> {
    await Promise.all([this.direct.destroy(), this.proxied?.destroy()]);
  }

  private busy(response: HubResponse): Outage {
    const state = response.status === 429 ? 'is limiting requests' : 'is failing';
    return new Outage(`The Hub at ${this.origin} ${state} (HTTP ${response.status}) for ${this.repo}.`, {
      retryAfterSeconds: retryAfterOf(response),
    });
  }
}

function isPassing(status: number): boolean {
  return status >= 500 || status === 408 || status === 429;
}

/** `Retry-After` is seconds or a date. `RateLimit` comes with every answer, and matters only on a 429. */
function retryAfterOf(response: HubResponse): number | undefined {
  const reset = response.status === 429 ? /\bt=(\d+)/.exec(response.header('ratelimit') ?? '')?.[1] : undefined;
  const after = response.header('retry-after') ?? reset ?? '';
  const seconds = /^\d+$/.test(after) ? Number(after) : Math.ceil((Date.parse(after) - Date.now()) / 1000);
  return Number.isNaN(seconds) ? undefined : Math.max(seconds, 0);
}

function isHttpUrl(text: string): boolean {
  return /^https?:\/\//i.test(text) && URL.canParse(text);
}

/** As with curl, the scheme may be left out. The message leaves out the value, which may hold a password. */
function proxyUrl(name: string, value: string): string {
  const url = !value || value.includes('://') ? value : `http://${value}`;
  if (url && !isHttpUrl(url)) throw new Refusal(`${name} is not an http or https URL. Correct it or unset it.`);
  return url;
}
