// Room that the home keeps back, because Temporal and SQLite cannot start without writing.
import { randomBytes } from 'node:crypto';
import { appendFileSync, statfsSync, statSync, truncateSync } from 'node:fs';
import { MIB } from '../domain/parsing/limits.js';
import { statePath } from './state.js';

const RESERVE_BYTES = 16 * MIB;
/** What one start is given. */
const SHARE_BYTES = 2 * MIB;

/** Adds a share if one is missing and the disk has plenty of room. */
export function fillReserve(home: string): void {
  try {
    if (reserved(home) >= RESERVE_BYTES || free(home) < RESERVE_BYTES) return;
    // Random, since a file system may keep zeros in no space at all.
    appendFileSync(statePath(home, 'reserve'), randomBytes(SHARE_BYTES), { mode: 0o600 });
  } catch {
    // The stack runs without it.
  }
}

/** Gives a share back if the disk is full. */
export function drawOnReserve(home: string): void {
  const bytes = reserved(home);
  if (bytes > 0 && free(home) < SHARE_BYTES) truncateSync(statePath(home, 'reserve'), Math.max(0, bytes - SHARE_BYTES));
}

function reserved(home: string): number {
  return statSync(statePath(home, 'reserve'), { throwIfNoEntry: false })?.size ?? 0;
}

function free(home: string): number {
  const { bavail, bsize } = statfsSync(home);
  return bavail * bsize;
}
