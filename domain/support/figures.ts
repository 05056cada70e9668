import type { LatencyCheckRecord } from '../submission/record.js';

/** Billions of parameters, rounded, as in `24B`. A model that would round to `0B` or `1B` from below shows millions. */
export function modelSize(parameters: number): string {
  if (parameters >= 999.5e6) return `${Math.round(parameters / 1e9)}B`;
  return parameters >= 999.5e3 ? `${Math.round(parameters / 1e6)}M` : `${Math.round(parameters / 1e3)}K`;
}

export function modelGroup(repo: string): string {
  return [...repo].slice(0, 24).join('');
}

export function formatBytes(bytes: number): string {
  if (bytes >= 1e9) return `${(bytes / 1e9).toFixed(1)} GB`;
  return bytes >= 1e6 ? `${(bytes / 1e6).toFixed(1)} MB` : `${Math.ceil(bytes / 1e3)} kB`;
}

/** With all its digits, as for a setting. */
export function asPercent(share: number): string {
  return `${Number((share * 100).toPrecision(12))}%`;
}

/** A quality check's two figures, for a table. */
export function damageText(quality: { kl_divergence: number; top_token_agreement: number }): string {
  return `KL ${quality.kl_divergence.toFixed(3)}, top ${(100 * quality.top_token_agreement).toFixed(1)}%`;
}

/** What a latency check's verdict rests on. */
export function pooledText(
  { percentile, rounds }: LatencyCheckRecord,
  { requests, within, latency }: NonNullable<LatencyCheckRecord['pooled']>,
): string {
  const sent = rounds.reduce((sum, { latencies, failed }) => sum + latencies.length + failed, 0);
  const figure = latency === null ? '' : `, and p${percentile} is ${latency.toFixed(3)} s`;
  return `${sent > requests ? 'After the warm-up round, ' : ''}${within} of ${requests} requests were within the limit${figure}.`;
}
