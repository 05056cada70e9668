import { randomBytes } from 'node:crypto';
import { mkdirSync, readdirSync, rmSync, symlinkSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { codeOf, messageOf, Refusal } from '../../domain/support/errors.js';
import { withLock } from '../system/lock.js';
import { cacheOf } from './cache.js';

export interface ToolOptions {
  env?: NodeJS.ProcessEnv;
  onLine?: (text: string) => void;
}

/** Runs `work` once no other process is installing anything. */
export async function withCacheLock<T>(
  name: string,
  { env, onLine }: Required<ToolOptions>,
  work: () => Promise<T>,
): Promise<T> {
  const cache = cacheOf(env);
  try {
    return await withLock(join(cache, 'lock'), work, () => onLine('Waiting for another install of the tools'));
  } catch (error) {
    if (codeOf(error) === undefined) throw error;
    const advice = 'Set SLIPWAY_CACHE to a folder that you can write to, with 2 GB free.';
    throw new Refusal(`Cannot install ${name} in ${cache}: ${messageOf(error)}. ${advice}`, { cause: error });
  }
}

/** Has `fill` make a new folder, and only then points `link` to it. The caller holds the cache's lock. */
export async function fillPrefix(link: string, fill: (prefix: string) => Promise<void>): Promise<void> {
  // A prefix cannot be moved, and the installer of a killed attempt may still be writing: each attempt has its own.
  const prefix = `${link}.${randomBytes(4).toString('hex')}`;
  removeInstalls(link);
  try {
    await fill(prefix);
  } catch (error) {
    removeInstalls(link);
    throw error;
  }
  symlinkSync(basename(prefix), link);
}

/** Removes the link, and the prefixes of all earlier attempts. */
function removeInstalls(link: string): void {
  const folder = dirname(link);
  mkdirSync(folder, { recursive: true });
  rmSync(link, { force: true, recursive: true });
  for (const name of readdirSync(folder).filter((name) => name.startsWith(`${basename(link)}.`))) {
    try {
      rmSync(join(folder, name), { recursive: true, force: true, maxRetries: 3 });
    } catch {
      // Something still writes there. That costs disk space, and must not stop this install.
    }
  }
}

export function indented(error: unknown): string {
  return messageOf(error).replace(/^/gm, '  ');
}
