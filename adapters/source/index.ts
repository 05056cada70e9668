import type { HubAccess } from '../../domain/artifact/convert-job.js';
import { openToken } from '../settings/seal.js';
import type { SourceOptions } from './source.js';

export type { SourceOptions } from './source.js';

export function sourceOptionsFrom(env: NodeJS.ProcessEnv, access?: HubAccess): SourceOptions {
  const either = (name: string): string => env[name.toLowerCase()] || env[name] || '';
  const proxy = { http: either('HTTP_PROXY'), https: either('HTTPS_PROXY'), except: either('NO_PROXY') };
  return {
    endpoint: (env.HF_ENDPOINT?.trim() || 'https://huggingface.co').replace(/\/+$/, ''),
    token: openToken(access, env),
    proxy: proxy.http || proxy.https ? proxy : undefined,
    env,
  };
}
