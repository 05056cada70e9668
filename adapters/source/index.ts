import type { SourceOptions } from './source.js';

export type { SourceOptions } from './source.js';

export function sourceOptionsFrom(env: NodeJS.ProcessEnv): SourceOptions {
  const either = (name: string): string => env[name.toLowerCase()] || env[name] || '';
  const proxy = { http: either('HTTP_PROXY'), https: either('HTTPS_PROXY'), except: either('NO_PROXY') };
  return {
    endpoint: (env.HF_ENDPOINT?.trim() || 'https://huggingface.co').replace(/\/+$/, ''),
    token: env.HF_TOKEN?.trim() || undefined,
    proxy: proxy.http || proxy.https ? proxy : undefined,
    env,
  };
}
