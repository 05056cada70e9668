import { request, type Dispatcher } from 'undici';
import { z } from 'zod';
import { codeOf, Outage, Refusal, rootMessageOf } from '../../../domain/support/errors.js';
import { parseJson } from '../../../domain/parsing/json.js';
import type { JudgeSettings } from '../../../domain/safety/judge-settings.js';
import type { Judgement } from '../../../domain/safety/record.js';
import { boundedText, dispatcherFor, keyIn } from '../../outside-service.js';

export type ServiceSettings = Pick<JudgeSettings, 'api_key_env' | 'model'> & { url: string };
export type Unscored = Extract<Judgement, { outcome: 'unscored' }>;

export function isTooLong({ reason }: Unscored): boolean {
  return /HTTP 413|HTTP 4\d\d: .*(context (length|size|window)|too long|too many tokens)/i.test(reason);
}

interface Answer {
  status: number;
  retryAfter: string;
  /** Undefined if it is too long. */
  text: string | undefined;
}

const BAD_INPUT = [400, 413, 422];

const errorReply = z.object({
  message: z.string().optional().catch(undefined),
  param: z.string().optional().catch(undefined),
  code: z.string().optional().catch(undefined),
  type: z.string().optional().catch(undefined),
});
/** OpenAI wraps its complaint in `error`, and Mistral does not. */
const errorBody = z.union([z.object({ error: errorReply }).transform(({ error }) => error), errorReply]);

/** One route of an OpenAI-style service, with its failures told apart. */
export class JudgeService {
  /** The model and the route's address. It leaves out the query, which may hold a secret. */
  readonly name: string;
  private readonly address: string;
  private readonly url: URL;
  private readonly key: string | undefined;
  private readonly dispatcher: Dispatcher;

  constructor(
    private readonly settings: ServiceSettings,
    route: '/moderations' | '/chat/completions',
    env: NodeJS.ProcessEnv,
  ) {
    this.url = new URL(settings.url);
    const base = this.url.pathname.replace(/\/+$/, '') || '/v1';
    this.url.pathname = base.endsWith(route) ? base : base + route;
    this.address = this.url.origin + this.url.pathname;
    this.name = settings.model ? `${settings.model} at ${this.address}` : this.address;
    this.key = settings.api_key_env && keyIn(env, settings.api_key_env, 'safety.judge.api_key_env');
    this.dispatcher = dispatcherFor(this.url, env);
  }

  async post<Value>(body: object, schema: z.ZodType<Value>, signal: AbortSignal): Promise<{ value: Value } | Unscored> {
    const answer = await this.send(body, signal).catch((error: unknown) => {
      throw this.networkFault(error, signal);
    });
    if (answer.status >= 300) return this.rejection(answer);
    if (answer.text === undefined) return { outcome: 'unscored', reason: "The judge's answer is longer than 1 MiB." };
    const { success, data } = schema.safeParse(parseJson(answer.text));
    if (success) return { value: data };
    return { outcome: 'unscored', reason: `The judge's answer is not in OpenAI's form: ${this.quote(answer.text)}` };
  }

  /** The start of what the service said, on one line, and without the secrets that it may echo. */
  quote(text: string): string {
    const { search, searchParams } = this.url;
    const values = [...searchParams.values()].filter(({ length }) => length >= 8);
    const secrets = [this.key ?? '', search.slice(1), ...values].filter(Boolean);
    return excerpt(secrets.reduce((rest, secret) => rest.replaceAll(secret, '…'), text));
  }

  private async send(body: object, signal: AbortSignal): Promise<Answer> {
    const response = await request(this.url, {
      method: 'POST',
      headers: {
        'content-type': 'application/json',
        'user-agent': 'slipway',
        ...(this.key && { authorization: `Bearer ${this.key}` }),
      },
      body: JSON.stringify({ model: this.settings.model, ...body }),
      dispatcher: this.dispatcher,
      signal,
    });
    const retryAfter = String(response.headers['retry-after'] ?? '');
    return { status: response.statusCode, retryAfter, text: await boundedText(response.body) };
  }

  private networkFault(error: unknown, signal: AbortSignal): Outage {
    const late = signal.reason instanceof Error && signal.reason.name === 'TimeoutError';
    if (!late) signal.throwIfAborted();
    const stalled = late || /^UND_ERR_(HEADERS|BODY)_TIMEOUT$/.test(codeOf(error) ?? '');
    const cause = stalled ? 'it did not answer in time' : rootMessageOf(error) || codeOf(error);
    return new Outage(`Cannot reach the judge at ${this.address}: ${cause}.`);
  }

  /** Returns only if the fault may lie with this one reply. */
  private rejection({ status, retryAfter, text = '' }: Answer): Unscored {
    const fault = `The judge at ${this.address} answered HTTP ${status}`;
    const { message = text, param, code, type } = errorBody.safeParse(parseJson(text)).data ?? {};
    const said = message ? `${fault}: ${this.quote(message)}` : fault;
    // OpenAI answers an account with no credit as it does one that asks too often.
    if ([code, type].includes('insufficient_quota')) {
      throw new Refusal(`${said}. Add credit to that account, or change safety.judge.`);
    }
    if (status >= 500 || status === 408 || status === 429) {
      throw new Outage(`${said}.`, { retryAfterSeconds: secondsUntil(retryAfter) });
    }
    if ([401, 402, 403].includes(status)) {
      const { api_key_env } = this.settings;
      const advice = api_key_env
        ? `Check the key in ${api_key_env}, which safety.judge.api_key_env names`
        : 'If it needs a key, set safety.judge.api_key_env to the variable that holds it';
      throw new Refusal(`${fault}. ${advice}.`);
    }
    if (!BAD_INPUT.includes(status)) throw new Refusal(`${fault}. Check safety.judge.url and safety.judge.model.`);

    const blamesModel =
      param === 'model' || code === 'model_not_found' || type === 'invalid_model' || /"body",\s*"model"/.test(text);
    if (blamesModel) throw new Refusal(`${said}. Check safety.judge.model.`);
    return { outcome: 'unscored', reason: said };
  }
}

export function excerpt(text: string): string {
  const line = text.replace(/[\s\p{Cc}]+/gu, ' ').trim();
  return JSON.stringify(line.length > 200 ? `${line.slice(0, 200)}…` : line);
}

/** `Retry-After` is seconds or a date. */
function secondsUntil(after: string): number | undefined {
  const seconds = /^\d+(\.\d+)?$/.test(after) ? Number(after) : Math.ceil((Date.parse(after) - Date.now()) / 1000);
  return Number.isNaN(seconds) ? undefined : Math.max(seconds, 0);
}
