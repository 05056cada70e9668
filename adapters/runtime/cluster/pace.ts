import { setTimeout as sleep } from 'node:timers/promises';

/** A token bucket. Each call waits for its turn, in the order of the calls. */
export function pacer(perSecond: number, burst: number): () => Promise<void> {
  const gap = 1000 / perSecond;
  let next = -Infinity;
  return async () => {
    const now = performance.now();
    next = Math.max(next, now - gap * burst) + gap;
    if (next > now) await sleep(next - now);
  };
}
