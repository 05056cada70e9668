import { randomUUID } from 'node:crypto';
import { mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { isAlive, startTimeOf } from './processes.js';

/**
 * Takes the lock that `folder` stands for, and returns what releases it; undefined if it is taken. Each contender
 * leaves a claim and then looks for others. A claim names its process, so that of a killed one counts for nothing.
 */
export function tryLock(folder: string): (() => void) | undefined {
  mkdirSync(folder, { recursive: true });
  const mine = [process.pid, Buffer.from(startTimeOf(process.pid) ?? '').toString('hex'), randomUUID()].join('.');
  const withdraw = (claim: string): void => rmSync(join(folder, claim), { force: true });
  writeFileSync(join(folder, mine), '');
  for (const claim of readdirSync(folder)) {
    const [, pid, started] = /^(\d+)\.([0-9a-f]*)\./.exec(claim) ?? [];
    if (claim === mine || started === undefined) continue;
    if (isAlive({ pid: Number(pid), started: Buffer.from(started, 'hex').toString() })) {
      withdraw(mine);
      return undefined;
    }
    withdraw(claim);
  }
  return () => withdraw(mine);
}

/** Runs `work` once no other process holds the lock. `onWait` is called once, if that is not at once. */
export async function withLock<T>(folder: string, work: () => Promise<T>, onWait?: () => void): Promise<T> {
  for (let tries = 0; ; tries++) {
    const release = tryLock(folder);
    if (release) return work().finally(release);
    if (tries === 2) onWait?.();
    // Two that claim at the same moment both step back, so they must not come again together.
    await sleep(20 + Math.random() * 80);
  }
}
