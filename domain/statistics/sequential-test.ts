import type { Estimate } from './clusters.js';
import type { Interval } from './share.js';

/** How many requests were within the limit, and how many were not. */
export interface Counts {
  within: number;
  over: number;
}

export interface Question {
  percentile: number;
  /** Above 0.5, so that the two sides are never shown at once, and below 1. */
  confidence: number;
}

/**
 * The alternatives that are mixed. `reach` is how far each lies from the share in question toward certainty. The boldest
 * settles a clear case almost as soon as any test could, and the timid ones settle close cases. The weights sum to 1.
 */
const ALTERNATIVES = [
  { reach: 1, weight: 0.5 },
  { reach: 0.6, weight: 0.2 },
  { reach: 0.3, weight: 0.2 },
  { reach: 0.15, weight: 0.1 },
];

/** The weight of "no request is ever over the limit", the one alternative that also reads the warm-up. */
const FLAWLESS_WEIGHT = 0.56;

/**
 * The side of the limit on which the requests after a warm-up show the percentile to be, if they show one. The warm-up
 * can only speak for the model.
 *
 * It may be asked after every request. While a side is false, the evidence for it is a supermartingale that starts at 1,
 * so by Ville's inequality the chance that it ever reaches 1 / (1 − confidence) is at most 1 − confidence.
 */
export function sideShown(
  warmUp: Counts,
  { within, over }: Counts,
  { percentile, confidence }: Question,
): 'within' | 'over' | null {
  const share = percentile / 100;
  const enough = 1 / (1 - confidence);
  const flawless = warmUp.over + over === 0 ? share ** -(warmUp.within + within) : 0;
  const forModel = FLAWLESS_WEIGHT * flawless + (1 - FLAWLESS_WEIGHT) * evidenceAbove(share, within, over);
  if (forModel >= enough) return 'within';
  return over > 0 && evidenceAbove(1 - share, over, within) >= enough ? 'over' : null;
}

/** For a share that may be tiny, each alternative lies half as far as the one before. */
const HALVING = Array.from({ length: 13 }, (_, at) => ({ reach: 2 ** -at, weight: at === 0 ? 0.4 : 0.05 }));

/** Where a share lies. However often it is asked, the chance that it ever leaves out the truth is `tail` for each end. */
export function shareBounds(hits: number, total: number, tail: number): Interval {
  const lowest = (found: number): number => {
    let low = 0;
    let high = found / total || 0;
    for (let step = 0; step < 24 && high > 0; step++) {
      const share = (low + high) / 2;
      if (evidenceAbove(share, found, total - found, HALVING) >= 1 / tail) low = share;
      else high = share;
    }
    return low;
  };
  return { low: lowest(hits), high: 1 - lowest(total - hits) };
}

/**
 * As `shareBounds`, for the mean of `first` less that of `second`, once each has enough values for its mean to be about
 * normal. It is tightest for a difference near `scale`. This is Robbins's normal mixture, as in Johari and others,
 * "Always Valid Inference".
 */
export function differenceBounds(first: Estimate, second: Estimate, scale: number, tail: number): Interval {
  const variance = first.variance + second.variance;
  const widening = 1 + variance / scale ** 2;
  const radius = Math.sqrt(variance * widening * (2 * Math.log(1 / (2 * tail)) + Math.log(1 + scale ** 2 / variance)));
  const difference = first.mean - second.mean;
  return { low: difference - radius, high: difference + radius };
}

/** The likelihood ratio for "a hit's chance is above `share`", mixed over the alternatives. */
function evidenceAbove(share: number, hits: number, misses: number, alternatives = ALTERNATIVES): number {
  if (share === 0) return Infinity;
  return alternatives.reduce((sum, { reach, weight }) => {
    const gained = hits * Math.log1p((reach * (1 - share)) / share);
    const lost = misses === 0 ? 0 : misses * Math.log1p(-reach);
    return sum + weight * Math.exp(gained + lost);
  }, 0);
}
