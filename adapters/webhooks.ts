import { Webhook } from 'standardwebhooks';
import { Agent, EnvHttpProxyAgent, request, type Dispatcher } from 'undici';
import { codeOf, Outage, Refusal } from '../domain/support/errors.js';
import { isWebhookUrl, WEBHOOK_URL_HELP, type WebhookSettings } from '../domain/settings/operator.js';

const TIMEOUT_SECONDS = 10;
/** The 4xx that say "not now". */
const PASSING = [408, 425, 429];
const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;

/** Signs and posts. No error quotes the address or the receiver's answer, since either may be a secret. */
export class Webhooks {
  constructor(private readonly env: NodeJS.ProcessEnv) {}

  /** Throws if its variables are missing or malformed. */
  check(webhook: WebhookSettings): void {
    this.urlOf(webhook);
    this.signerOf(webhook);
  }

  /** Throws a `Refusal` if trying again is useless, and otherwise an `Outage`. It follows no redirect. */
  async post(webhook: WebhookSettings, { id, body }: { id: string; body: string }, abort: AbortSignal): Promise<void> {
    const url = this.urlOf(webhook);
    const now = new Date();
    const headers = {
      'content-type': 'application/json',
      'user-agent': 'slipway',
      'webhook-id': id,
      'webhook-timestamp': String(Math.floor(now.getTime() / 1000)),
      'webhook-signature': this.signerOf(webhook)?.sign(id, now, body),
    };
    const timeout = AbortSignal.timeout(TIMEOUT_SECONDS * 1000);
    const dispatcher = this.dispatcherFor(url);
    const signal = AbortSignal.any([abort, timeout]);
    try {
      const answer = await request(url, { method: 'POST', headers, body, dispatcher, signal }).catch(
        (error: unknown) => {
          if (timeout.aborted) throw new Outage(`it did not answer within ${TIMEOUT_SECONDS} s`);
          throw new Outage(`it cannot be reached (${codeOf(error) ?? 'no cause given'})`);
        },
      );
      // Only the status counts, and the body may never end.
      answer.body.on('error', () => undefined).destroy();
      const status = answer.statusCode;
      if (status < 300) return;
      if (status < 400) throw new Refusal(`it answered ${status}, and redirects are not followed`);
      if (status < 500 && !PASSING.includes(status)) throw new Refusal(`it answered ${status}`);
      throw new Outage(`it answered ${status}`, { retryAfterSeconds: Number(answer.headers['retry-after']) || 0 });
    } finally {
      await dispatcher.destroy();
    }
  }

  private urlOf({ url, url_env = '' }: WebhookSettings): URL {
    const text = url ?? this.variable(url_env);
    if (!isWebhookUrl(text)) throw new Outage(`${url_env} ${WEBHOOK_URL_HELP}`);
    return new URL(text);
  }

  private signerOf({ secret_env }: WebhookSettings): Webhook | undefined {
    if (secret_env === undefined) return undefined;
    const secret = this.variable(secret_env);
    try {
      return new Webhook(secret);
    } catch {
      throw new Outage(`${secret_env} must be base64, such as \`openssl rand -base64 32\` prints`);
    }
  }

  /** An outage, so that a worker that is restarted with the variable still makes the delivery. */
  private variable(name: string): string {
    const value = this.env[name]?.trim();
    if (!value) throw new Outage(`${name} is not set in the worker's environment`);
    return value;
  }

  private dispatcherFor({ hostname }: URL): Dispatcher {
    if (LOOPBACK.test(hostname)) return new Agent();
    const either = (name: string): string => this.env[name.toLowerCase()] || this.env[name] || '';
    const proxy = (name: string): string => either(name).replace(/^(?![a-z0-9]+:\/\/)(?=.)/i, 'http://');
    const httpProxy = proxy('HTTP_PROXY');
    const httpsProxy = proxy('HTTPS_PROXY');
    try {
      return new EnvHttpProxyAgent({ httpProxy, httpsProxy, noProxy: either('NO_PROXY') });
    } catch {
      throw new Outage('HTTP_PROXY or HTTPS_PROXY is not a URL');
    }
  }
}
