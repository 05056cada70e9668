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

/** The likelihood ratio for "a hit's chance is above `share`", mixed over the alternatives. */
function evidenceAbove(share: number, hits: number, misses: number): number {
  if (share === 0) return Infinity;
  return ALTERNATIVES.reduce((sum, { reach, weight }) => {
    const gained = hits * Math.log1p((reach * (1 - share)) / share);
    const lost = misses === 0 ? 0 : misses * Math.log1p(-reach);
    return sum + weight * Math.exp(gained + lost);
  }, 0);
}
