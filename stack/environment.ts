import { createHash, createHmac } from 'node:crypto';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { cacheOf } from '../adapters/tools/cache.js';
import type { Fingerprint } from './state.js';

/** The built code, also when a test loads this file from the source. */
export const DIST = fileURLToPath(new URL(import.meta.url.endsWith('.ts') ? '../dist/' : '../', import.meta.url));

/** These point at some other Temporal or Slipway. */
const DIVERTING = /^(TEMPORAL_|SLIPWAY_(URL|API_KEY)$)/;
const RELEVANT = /^(HF_|HUGGING_FACE_|AWS_|KUBECONFIG$|NODE_EXTRA_CA_CERTS$|(https?|all|no)_proxy$)/i;

export const OTHER_ENVIRONMENT =
  'The stack runs with other HF_*, AWS_* or proxy variables than this shell has. "slipway up" gives it these.';

/** The user's environment, made fit for the stack's processes. */
export function stackEnvironment(home: string, env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  // gRPC would otherwise ask the user's proxy for our own Temporal.
  const given = env.no_proxy ?? env.NO_PROXY;
  const direct = given === '*' ? given : [given, '127.0.0.1', 'localhost'].filter(Boolean).join(',');
  return {
    ...Object.fromEntries(Object.entries(env).filter(([name]) => !DIVERTING.test(name))),
    SLIPWAY_HOME: home,
    SLIPWAY_CACHE: cacheOf(env),
    no_proxy: direct,
    NO_PROXY: direct,
  };
}

export function fingerprintOf(settingsFile: string, apiKey: string, env: NodeJS.ProcessEnv): Fingerprint {
  const keyed = (value: unknown): string => createHmac('sha256', apiKey).update(JSON.stringify(value)).digest('hex');
  const relevant = Object.keys(env).filter((name) => env[name] && RELEVANT.test(name));
  return {
    settings: keyed([settingsFile, existsSync(settingsFile) ? readFileSync(settingsFile, 'utf8') : '']),
    code: hashOfCode(),
    environment: keyed(relevant.sort().map((name) => [name, env[name]])),
  };
}

/** By content: a build that changed nothing is no reason to restart. */
function hashOfCode(): string {
  const hash = createHash('sha256');
  const files = readdirSync(DIST, { recursive: true, encoding: 'utf8' });
  for (const file of files.filter((name) => name.endsWith('.js') && !/^(bench|test)\//.test(name)).sort()) {
    hash.update(`${file}\0`).update(readFileSync(join(DIST, file)));
  }
  return hash.digest('hex');
}
