// One user's requests resemble each other, so a thousand of them say less than one each from a thousand users.
import type { Sums } from './means.js';

export interface Estimate {
  mean: number;
  /** Of the mean. */
  variance: number;
  count: number;
  /** How many independent values would say as much. */
  effective: number;
}

interface Analysis {
  count: number;
  mean: number;
  /** Of one value. */
  variance: number;
  /** Of the cluster that a value is in, on average. */
  size: number;
  /** The intraclass correlation by an analysis of variance, and how much the sample can say of that. */
  correlation: number;
  weight: number;
}

/**
 * For each sample, given as the sums of its clusters, by Kish's design effect. The samples share one intraclass
 * correlation, since one of them may have too few clusters to show its own.
 */
export function estimatesOf(samples: Sums[][]): Estimate[] {
  const analyses = samples.map(analyse);
  const weight = sumOf(analyses, (each) => each.weight);
  const shown = sumOf(analyses, (each) => each.weight * each.correlation) / weight || 0;
  // With one user on each side, nothing tells a model's difference from a user's.
  const isBlind = analyses.every(({ count, size }) => count === size);
  const correlation = isBlind ? 1 : Math.min(1, Math.max(0, shown));

  return analyses.map(({ count, mean, variance, size }) => {
    const effective = count / (1 + correlation * (size - 1)) || 0;
    // The values of a few users vary less than everyone's would.
    const seen = Math.max(0.01, 1 - (correlation * (size - 1)) / (count - 1));
    return { mean, variance: Math.max(1e-12, variance / seen) / effective, count, effective };
  });
}

function analyse(given: Sums[]): Analysis {
  const clusters = given.filter(({ count }) => count > 0);
  const count = sumOf(clusters, (each) => each.count);
  const mean = sumOf(clusters, ({ sum }) => sum) / count;
  const total = sumOf(clusters, ({ squares }) => squares) - count * mean ** 2;
  const between = sumOf(clusters, (each) => each.sum ** 2 / each.count) - count * mean ** 2;
  const size = sumOf(clusters, (each) => each.count ** 2) / count || 0;
  const noise = (total - between) / (count - clusters.length);
  const spread = (between - (clusters.length - 1) * noise) / (count - size);
  const tells = clusters.length > 1 && count > clusters.length && total > 1e-9;
  const correlation = tells ? spread / (spread + noise) : 0;
  return { count, mean, variance: total / (count - 1), size, correlation, weight: tells ? count - size : 0 };
}

function sumOf<Item>(items: Item[], valueOf: (item: Item) => number): number {
  return items.reduce((sum, item) => sum + valueOf(item), 0);
}
