// Means of scores, and differences between two models on the same examples, as in Miller, "Adding Error Bars to Evals".
import { intervalOf, type Interval } from './share.js';
import { studentQuantile } from './student.js';

export interface Sums {
  count: number;
  sum: number;
  squares: number;
}

/** A model's score on each example, in the set's order. NaN stands for a request that failed. */
export interface Scores {
  values: ArrayLike<number>;
  /** Whether each lies from 0 to 1. */
  isShare: boolean;
}

export interface Difference extends Interval {
  mean: number;
  /** About how many more examples would put the interval on one side of `boundary`, if the difference is as it seems. */
  moreFor: (boundary: number) => number | null;
}

/** For a chance of 80% that so many would do. */
const Z_POWER = 0.8416;

/** At 95%. Null if one score is all there is, and nothing bounds it. */
export function meanInterval({ count, sum, squares }: Sums, isShare: boolean): Interval | null {
  const mean = sum / count;
  const spread = Math.max(0, squares - sum * mean);
  // Wilson's holds for any share, and does not shrink to nothing when all scores are alike.
  if (isShare && (squares === sum || spread < 1e-9)) return intervalOf(sum, count);
  if (count < 2) return null;
  const radius = studentQuantile(0.025, count - 1) * Math.sqrt(spread / (count - 1) / count);
  return isShare
    ? { low: Math.max(0, mean - radius), high: Math.min(1, mean + radius) }
    : { low: mean - radius, high: mean + radius };
}

/**
 * `first` less `second`, on their first `count` examples. The true difference lies beyond each end with the chance `tail`.
 * A failed request gets 0 or, where scores have no bounds, the lowest that either model got.
 */
export function pairedDifference(first: Scores, second: Scores, count: number, tail: number): Difference {
  const floor = first.isShare ? 0 : Math.min(lowestOf(first, count), lowestOf(second, count));
  const scoreOf = ({ values }: Scores, at: number): number => (Number.isNaN(values[at]) ? floor : values[at]!);
  let sum = 0;
  let squares = 0;
  for (let at = 0; at < count; at++) {
    const gap = scoreOf(first, at) - scoreOf(second, at) || 0;
    sum += gap;
    squares += gap ** 2;
  }
  // Agresti and Min's two made-up examples keep a few that all agree from passing for certainty.
  const size = first.isShare ? count + 2 : count;
  const centre = sum / size;
  const variance = first.isShare
    ? (squares + 1) / size - centre ** 2
    : Math.max(0, squares - sum * centre) / (size - 1);
  const quantile = size > 1 ? studentQuantile(tail, size - 1) : Infinity;
  const radius = size > 1 ? quantile * Math.sqrt(variance / size) : Number.MAX_VALUE;
  const reach = first.isShare ? 1 : Infinity;
  const mean = sum / count;
  return {
    mean,
    low: Math.max(-reach, Math.min(mean, centre - radius)),
    high: Math.min(reach, Math.max(mean, centre + radius)),
    moreFor(boundary) {
      const needed = (variance * (quantile + Z_POWER) ** 2) / (mean - boundary) ** 2;
      return Number.isFinite(needed) ? Number(Math.max(1, Math.ceil(needed - count)).toPrecision(2)) : null;
    },
  };
}

function lowestOf({ values }: Scores, count: number): number {
  let lowest = Infinity;
  for (let at = 0; at < count; at++) if (values[at]! < lowest) lowest = values[at]!;
  return lowest;
}
