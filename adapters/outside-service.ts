// For a service that the operator names, such as a judge or a scorer.
import { Agent, EnvHttpProxyAgent, type Dispatcher } from 'undici';
import { chunksWithin } from '../domain/parsing/limits.js';
import { Refusal } from '../domain/support/errors.js';

const MAX_ANSWER_BYTES = 2 ** 20;
const LIMITS = { connectTimeout: 10_000, headersTimeout: 300_000, bodyTimeout: 30_000 };
const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;

export function dispatcherFor({ hostname }: URL, env: NodeJS.ProcessEnv): Dispatcher {
  if (LOOPBACK.test(hostname)) return new Agent(LIMITS);
  return new EnvHttpProxyAgent({
    ...LIMITS,
    httpProxy: proxyOf(env, 'HTTP_PROXY'),
    httpsProxy: proxyOf(env, 'HTTPS_PROXY'),
    noProxy: env.no_proxy || env.NO_PROXY || '',
  });
}

export function keyIn(env: NodeJS.ProcessEnv, variable: string, setting: string): string {
  const key = env[variable]?.trim();
  const named = `${variable}, which ${setting} names,`;
  if (!key) throw new Refusal(`${named} is not set where the worker runs. Set it, and start Slipway again.`);
  if (!/^[!-~]+$/.test(key)) throw new Refusal(`${named} has characters that no key has. Copy it again.`);
  return key;
}

/** Undefined if it is over 1 MiB. */
export async function boundedText(body: AsyncIterable<Buffer>): Promise<string | undefined> {
  const chunks = await chunksWithin(body, MAX_ANSWER_BYTES);
  return chunks && Buffer.concat(chunks).toString();
}

/** As with curl, the scheme may be left out. The message leaves out the value, which may hold a password. */
function proxyOf(env: NodeJS.ProcessEnv, name: string): string {
  const value = env[name.toLowerCase()] || env[name] || '';
  const url = !value || value.includes('://') ? value : `http://${value}`;
  if (url && !(/^https?:/i.test(url) && URL.canParse(url))) {
    throw new Refusal(`${name} is not an http or https URL. Correct it or unset it.`);
  }
  return url;
}
