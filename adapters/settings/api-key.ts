import { randomBytes } from 'node:crypto';
import { linkSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { codeOf, Refusal } from '../../domain/support/errors.js';

const SHORTEST_KEY = 24;

/** The key that a server takes as its operator's. Servers that share no home need the variable. */
export function adminKeyOf(home: string, env: NodeJS.ProcessEnv): string {
  const key = env.SLIPWAY_ADMIN_KEY?.trim();
  if (!key) return apiKeyOf(home);
  if (key.length >= SHORTEST_KEY && /^[!-~]+$/.test(key)) return key;
  throw new Refusal(
    `SLIPWAY_ADMIN_KEY must be at least ${SHORTEST_KEY} ASCII characters, with no spaces. Make one with: openssl rand -hex 32`,
  );
}

export function apiKeyOf(home: string): string {
  return keyIn(home, 'api-key');
}

/** A key that is made on first use. Processes that race to make it all get the same one. */
export function keyIn(home: string, name: 'api-key' | 'secret-key'): string {
  const file = join(home, name);
  try {
    const key = readFileSync(file, 'utf8').trim();
    if (!key) throw new Refusal(`${file} is empty. Delete it, and Slipway makes a new key.`);
    return key;
  } catch (error) {
    if (codeOf(error) !== 'ENOENT') throw error;
  }
  mkdirSync(home, { recursive: true, mode: 0o700 });
  const draft = `${file}.${process.pid}`;
  writeFileSync(draft, `slip_${randomBytes(32).toString('base64url')}\n`, { mode: 0o600, flush: true });
  try {
    linkSync(draft, file);
  } catch (error) {
    if (codeOf(error) !== 'EEXIST') throw error;
  } finally {
    rmSync(draft);
  }
  return keyIn(home, name);
}
