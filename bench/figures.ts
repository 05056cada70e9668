import { percentileOf } from '../domain/latency/rounds.js';

export interface Figure {
  name: string;
  samples: number[];
  unit: string;
  /** The worst sample is held to it. A figure without one is there for comparison. */
  atMost?: number;
  atLeast?: number;
  /** For one without a target. By default its worst sample is its highest. */
  moreIsBetter?: boolean;
}

export function median(samples: number[]): number {
  return percentileOf(samples, 50) ?? NaN;
}

/** Prints a line, and returns whether the figure meets its target. */
export function report({
  name,
  samples,
  unit,
  atMost,
  atLeast,
  moreIsBetter = atLeast !== undefined,
}: Figure): boolean {
  const shown = (value: number): string => `${Number(value.toPrecision(3))} ${unit}`;
  const worst = moreIsBetter ? Math.min(...samples) : Math.max(...samples);
  const met = samples.length > 0 && worst <= (atMost ?? Infinity) && worst >= (atLeast ?? -Infinity);
  const limit = atMost ?? atLeast;
  const spread =
    samples.length > 1 ? `median ${shown(median(samples))}, worst ${shown(worst)} of ${samples.length}` : shown(worst);
  const target =
    limit === undefined ? '' : `  ${met ? 'meets' : 'MISSES'} ${atMost === undefined ? '≥' : '≤'} ${shown(limit)}`;
  console.log(`  ${name.padEnd(58)} ${spread}${target}`);
  return met;
}

export async function secondsOf(work: () => unknown): Promise<number> {
  const began = performance.now();
  await work();
  return (performance.now() - began) / 1000;
}

export async function repeat<Result>(times: number, measure: (run: number) => Promise<Result>): Promise<Result[]> {
  const results: Result[] = [];
  while (results.length < times) results.push(await measure(results.length));
  return results;
}
