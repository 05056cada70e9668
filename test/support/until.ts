import { setTimeout as sleep } from 'node:timers/promises';

/** Waits until `check` gives something truthy, and returns that. The limit only ends a test that hangs. */
export async function until<Value>(what: string, check: () => Value | Promise<Value>, limitMs = 90_000) {
  const began = Date.now();
  for (;;) {
    const value = await check();
    if (value) return value as NonNullable<Value>;
    if (Date.now() - began > limitMs) throw new Error(`Gave up waiting until ${what}`);
    // Ever less often, since asking takes the processor from what is waited for.
    await sleep(Math.min(20 + (Date.now() - began) / 8, 150));
  }
}
