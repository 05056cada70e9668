import { createHash, createHmac } from 'node:crypto';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { delimiter, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { cacheOf } from '../adapters/tools/cache.js';
import type { Fingerprint } from './state.js';

/** The built code, also when a test loads this file from the source. */
export const DIST = fileURLToPath(new URL(import.meta.url.endsWith('.ts') ? '../dist/' : '../', import.meta.url));

/** These belong to some other Temporal or Slipway. */
const DIVERTING = /^(TEMPORAL_|SLIPWAY_(URL|API_KEY|ADMIN_KEY)$)/;
const RELEVANT =
  /^(HF_|HUGGING_FACE_|AWS_|PG(HOST|PORT|USER|PASS|DATABASE|SSL|OPTIONS)|(SLIPWAY_DATABASE_URL|KUBECONFIG|NODE_EXTRA_CA_CERTS|(https?|all|no)_proxy)$)/i;
/** The stack's processes work in the home, where a relative path would name another file. */
const PATHS = /^(KUBECONFIG|PGPASSFILE|PGSSL(ROOTCERT|CERT|KEY))$/;

/** Beside the relevant ones, what finds the tools and the GPU. */
const LASTING =
  /^(PATH|LD_LIBRARY_PATH|XDG_CACHE_HOME|SSL_CERT_(FILE|DIR)|SLIPWAY_(CACHE|SECRET_KEY|MICROMAMBA_URL)|(CUDA|GGML|LLAMA|VLLM|OMP)_.*)$/;

export const OTHER_ENVIRONMENT =
  'The stack runs with other Hub, S3, database, cluster or proxy variables than this shell has. "slipway up" gives it these.';

/** The user's environment, made fit for the stack's processes. */
export function stackEnvironment(home: string, env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  // gRPC would otherwise ask the user's proxy for our own Temporal.
  const given = env.no_proxy ?? env.NO_PROXY;
  const direct = given === '*' ? given : [given, '127.0.0.1', 'localhost'].filter(Boolean).join(',');
  return {
    ...Object.fromEntries(Object.entries(withAbsolutePaths(env)).filter(([name]) => !DIVERTING.test(name))),
    SLIPWAY_HOME: home,
    SLIPWAY_CACHE: cacheOf(env),
    no_proxy: direct,
    NO_PROXY: direct,
  };
}

/** What a stack that starts with no shell needs of this one's. `named` are those that the settings take secrets from. */
export function lastingEnvironment(env: NodeJS.ProcessEnv, named: string[]): NodeJS.ProcessEnv {
  const isNeeded = (name: string): boolean => RELEVANT.test(name) || LASTING.test(name) || named.includes(name);
  // An empty one counts too: that is how a GPU is hidden.
  return Object.fromEntries(Object.entries(withAbsolutePaths(env)).filter(([name]) => isNeeded(name)));
}

export function fingerprintOf(settingsFile: string, apiKey: string, env: NodeJS.ProcessEnv): Fingerprint {
  const keyed = (value: unknown): string => createHmac('sha256', apiKey).update(JSON.stringify(value)).digest('hex');
  const given = withAbsolutePaths(env);
  const relevant = Object.keys(given).filter((name) => given[name] && RELEVANT.test(name));
  return {
    settings: keyed([settingsFile, existsSync(settingsFile) ? readFileSync(settingsFile, 'utf8') : '']),
    code: hashOfCode(),
    environment: keyed(relevant.sort().map((name) => [name, given[name]])),
  };
}

function withAbsolutePaths(env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  const absolute = (paths: string): string =>
    paths
      .split(delimiter)
      .map((path) => path && resolve(path))
      .join(delimiter);
  return Object.fromEntries(
    Object.entries(env).map(([name, value]) => [name, value && PATHS.test(name) ? absolute(value) : value]),
  );
}

/** By content: a build that changed nothing is no reason to restart. */
function hashOfCode(): string {
  const hash = createHash('sha256');
  const files = readdirSync(DIST, { recursive: true, encoding: 'utf8' });
  for (const file of files.filter((name) => /\.(js|py)$/.test(name) && !/^(bench|scripts|test)\//.test(name)).sort()) {
    hash.update(`${file}\0`).update(readFileSync(join(DIST, file)));
  }
  return hash.digest('hex');
}
