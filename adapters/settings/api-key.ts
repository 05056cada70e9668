import { randomBytes } from 'node:crypto';
import { linkSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { codeOf, Refusal } from '../../domain/errors.js';

/** The home's API key, which is made on first use. Processes that race to make it all get the same one. */
export function apiKeyOf(home: string): string {
  const file = join(home, 'api-key');
  try {
    const key = readFileSync(file, 'utf8').trim();
    if (!key) throw new Refusal(`${file} is empty. Delete it, and Slipway makes a new key.`);
    return key;
  } catch (error) {
    if (codeOf(error) !== 'ENOENT') throw error;
  }
  mkdirSync(home, { recursive: true, mode: 0o700 });
  const draft = `${file}.${process.pid}`;
  writeFileSync(draft, `slip_${randomBytes(32).toString('base64url')}\n`, { mode: 0o600 });
  try {
    linkSync(draft, file);
  } catch (error) {
    if (codeOf(error) !== 'EEXIST') throw error;
  } finally {
    rmSync(draft);
  }
  return apiKeyOf(home);
}
