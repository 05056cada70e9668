import { appendFileSync, copyFileSync, mkdirSync, readFileSync, statSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import { isDiskFull } from '../domain/support/errors.js';
import { parseJson } from '../domain/parsing/json.js';
import type { ProcessName } from './state.js';

const MAX_BYTES = 10_000_000;
const START = '=== started at';

export function logPath(home: string, name: ProcessName): string {
  return join(home, 'logs', `${name === 'keeper' ? 'supervisor' : name}.log`);
}

export function markStart(home: string, name: ProcessName): void {
  mkdirSync(join(home, 'logs'), { recursive: true, mode: 0o700 });
  const line = `${START} ${new Date().toISOString()}\n`;
  unlessDiskIsFull(() => appendFileSync(logPath(home, name), line, { mode: 0o600 }));
}

/** Copies and truncates, because the process keeps the file open: no pipe ties its life to the supervisor's. */
export function rotateIfLarge(home: string, name: ProcessName): void {
  const path = logPath(home, name);
  if ((statSync(path, { throwIfNoEntry: false })?.size ?? 0) < MAX_BYTES) return;
  try {
    unlessDiskIsFull(() => copyFileSync(path, `${path}.1`));
  } finally {
    truncateSync(path);
  }
}

/** A full disk loses log lines, and must not keep a process from running. */
function unlessDiskIsFull(write: () => void): void {
  try {
    write();
  } catch (error) {
    if (!isDiskFull(error)) throw error;
  }
}

/** The end of what the process said in the latest start in which it said anything, without stack frames. */
export function lastLines(home: string, name: ProcessName, count = 12): string[] {
  const path = logPath(home, name);
  if (!statSync(path, { throwIfNoEntry: false })) return [];
  const starts = stripVTControlCharacters(readFileSync(path, 'utf8')).split(new RegExp(`^${START}.*`, 'm'));
  return (starts.slice(-2).findLast((text) => text.trim()) ?? '')
    .split('\n')
    .filter((line) => line.trim() && !/^\s+at /.test(line))
    .slice(-count)
    .map((line) => inWords(line).slice(0, 400));
}

/** The worker and the server write JSON. */
function inWords(line: string): string {
  const { msg, err } = (parseJson(line) ?? {}) as { msg?: unknown; err?: unknown };
  if (typeof msg !== 'string') return line;
  return typeof err === 'string' ? `${msg}: ${err.split('\n')[0]}` : msg;
}
