import { homedir } from 'node:os';
import { join, resolve } from 'node:path';

/** The folder that holds one installation's state. */
export function homeOf(env: NodeJS.ProcessEnv = process.env): string {
  return resolve(expandTilde(env.SLIPWAY_HOME || '~/.slipway'));
}

export function expandTilde(path: string): string {
  return path === '~' || path.startsWith('~/') ? join(homedir(), path.slice(1)) : path;
}
