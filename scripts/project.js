import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const ROOT = fileURLToPath(new URL('..', import.meta.url));

/**
 * Progress goes to stderr, so that a task's own output can be piped.
 * @param {string} text
 */
export function say(text) {
  process.stderr.write(`${text}\n`);
}

/** @param {string} path From the project's root. */
export function readJson(path) {
  return JSON.parse(readFileSync(join(ROOT, path), 'utf8'));
}

export function checkSystem(version = process.versions.node, platform = process.platform) {
  const needed = readJson('package.json').engines.node.replace('>=', '');
  if (version.localeCompare(needed, 'en', { numeric: true }) < 0) {
    throw new Error(`Slipway needs Node ${needed} or later, and this is ${version}. See https://nodejs.org/download`);
  }
  if (platform === 'win32') throw new Error('Slipway runs on Linux and macOS. On Windows, run it inside WSL.');
}

/** @param {() => Promise<void>} main */
export function runScript(main) {
  main().catch((error) => {
    say(error.message);
    process.exitCode = 1;
  });
}
