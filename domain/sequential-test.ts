/** How many requests were within the limit, and how many were not. */
export interface Counts {
  within: number;
  over: number;
}

export interface Question {
  /** Below 100. */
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

/**
 * The side of the limit on which the counts show the percentile to be, if they show one.
 *
 * It may be asked after every request. While a side is false, the evidence for it is a supermartingale that starts at 1,
 * so by Ville's inequality the chance that it ever reaches 1 / (1 − confidence) is at most 1 − confidence.
 */
export function sideShown({ within, over }: Counts, { percentile, confidence }: Question): 'within' | 'over' | null {
  const share = percentile / 100;
  const enough = 1 / (1 - confidence);
  if (evidenceAbove(share, within, over) >= enough) return 'within';
  if (evidenceAbove(1 - share, over, within) >= enough) return 'over';
  return null;
}

/** How many requests, all within the limit, show the percentile to be within it. Null if `most` are too few. */
export function fewestToPass(question: Question, most: number): number | null {
  for (let within = 1; within <= most; within++) {
    if (sideShown({ within, over: 0 }, question) === 'within') return within;
  }
  return null;
}

/** The likelihood ratio for "a hit's chance is above `share`", mixed over the alternatives. */
function evidenceAbove(share: number, hits: number, misses: number): number {
  return ALTERNATIVES.reduce((sum, { reach, weight }) => {
    const gained = hits * Math.log1p((reach * (1 - share)) / share);
    const lost = misses === 0 ? 0 : misses * Math.log1p(-reach);
    return sum + weight * Math.exp(gained + lost);
  }, 0);
}
