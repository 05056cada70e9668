import { rateText } from '../../domain/access/key-limits.js';
import type { KeyHolder } from '../../domain/access/keys.js';
import { OverRate } from './errors.js';

/** A token bucket for each key that has a rate. It holds one period's requests. */
export class Rates {
  private readonly buckets = new Map<string | null, { left: number; at: number }>();

  /** Throws `OverRate` if the key has no request left. */
  take({ key_id, rate }: KeyHolder): void {
    if (!rate) return;
    const now = performance.now() / 1000;
    const perSecond = rate.requests / rate.seconds;
    const known = this.buckets.get(key_id);
    const left = Math.min(rate.requests, known ? known.left + (now - known.at) * perSecond : Infinity);
    if (left >= 1) return void this.buckets.set(key_id, { left: left - 1, at: now });
    const seconds = Math.ceil((1 - left) / perSecond);
    throw new OverRate(`This key is limited to ${rateText(rate)}. Try again in ${seconds} s.`, seconds);
  }
}
