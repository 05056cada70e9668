import { LRUCache } from 'lru-cache';
import { Counter, type Registry } from 'prom-client';
import { USAGE_COUNTS, type UsageCounts, type UsageKey } from '../../domain/usage/api.js';
import type { Meter } from '../../inference/gateway/meter.js';

const MOST_COMBINATIONS = 2000;
const HELP: Record<keyof UsageCounts, string> = {
  requests: 'Requests to models',
  failed: 'Those requests that got an error, or whose caller left',
  input_tokens: 'Tokens that models read',
  output_tokens: 'Tokens that models wrote',
};

/** This server's own, by key, alias and model. Returns what brings them up to date. */
export function usageMetrics(registry: Registry, meter: Meter): () => void {
  const labelNames = ['key_id', 'developer_uid', 'alias', 'submission_id'] as const;
  const counters = USAGE_COUNTS.map(
    (count) =>
      [
        count,
        new Counter({ name: `slipway_usage_${count}_total`, help: HELP[count], labelNames, registers: [registry] }),
      ] as const,
  );
  // Summed here, which costs a request far less than four counters with four labels do.
  const totals = new LRUCache<string, { key: UsageKey; counts: UsageCounts }>({ max: MOST_COMBINATIONS });
  meter.onUsage = (key, counts) => {
    const name = [key.key_id, key.alias, key.submission_id].join();
    const known = totals.get(name)?.counts;
    if (known) for (const count of USAGE_COUNTS) known[count] += counts[count];
    else totals.set(name, { key, counts: { ...counts } });
  };
  return () => {
    for (const [count, counter] of counters) {
      counter.reset();
      for (const { key, counts } of totals.values()) counter.inc({ ...key }, counts[count]);
    }
  };
}
