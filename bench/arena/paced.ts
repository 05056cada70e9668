import { setTimeout as sleep } from 'node:timers/promises';
import { percentileOf } from '../../domain/latency/rounds.js';
import { secondsOf, type Figure } from '../figures.js';

export const IN_FLIGHT = 32;

/**
 * Starts `request` at a fixed rate while `goesOn`, and returns the milliseconds that each took. It does not wait for
 * answers, so a stall delays every request that falls in it, and not only one.
 */
export async function paced(
  perSecond: number,
  goesOn: (sent: number) => boolean,
  request: (at: number) => Promise<unknown>,
): Promise<number[]> {
  const began = performance.now();
  const times: Promise<number>[] = [];
  let failed = false;
  for (let at = 0; !failed && goesOn(at); at++) {
    const early = began + (at * 1000) / perSecond - performance.now();
    if (early > 0) await sleep(early);
    const time = secondsOf(() => request(at));
    time.catch(() => (failed = true));
    times.push(time);
  }
  return (await Promise.all(times)).map((seconds) => seconds * 1000);
}

export function latencies(name: string, milliseconds: number[], worstAtMost?: number): Figure[] {
  return [
    { name: `${name}, p99 of ${milliseconds.length}`, samples: [percentileOf(milliseconds, 99) ?? NaN], unit: 'ms' },
    { name: `${name}, worst`, samples: [Math.max(...milliseconds)], unit: 'ms', atMost: worstAtMost },
  ];
}

/** Calls `request` for each of `count`, with a fixed number under way. */
export async function flatOut<Result>(count: number, request: (at: number) => Promise<Result>): Promise<Result[]> {
  const results: Result[] = [];
  let next = 0;
  const user = async (): Promise<void> => {
    for (let at; (at = next++) < count;) results[at] = await request(at);
  };
  await Promise.all(Array.from({ length: IN_FLIGHT }, user));
  return results;
}
