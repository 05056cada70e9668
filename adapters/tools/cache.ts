import { homedir } from 'node:os';
import { isAbsolute, join, resolve } from 'node:path';
import { expandTilde } from '../settings/home.js';

/** Where installed tools live, for all of a user's homes. */
export function cacheOf(env: NodeJS.ProcessEnv = process.env): string {
  if (env.SLIPWAY_CACHE) return resolve(expandTilde(env.SLIPWAY_CACHE));
  if (env.XDG_CACHE_HOME && isAbsolute(env.XDG_CACHE_HOME)) return join(env.XDG_CACHE_HOME, 'slipway');
  return join(env.HOME || homedir(), process.platform === 'darwin' ? 'Library/Caches' : '.cache', 'slipway');
}
