import { diagonalOf } from './bradley-terry.js';
import { Covariance, type EachLink } from './covariance.js';
import type { Pairs } from './pairs.js';

/** The exact way takes time as the cube of a group's size. */
const LARGEST_EXACT = 1500;
/** Up to this size, that is too quick for the last result to be worth updating. */
const LARGEST_AFRESH = 300;

/** The large groups of the last fit, by their anchor and their models. */
export type Covariances = Map<string, Covariance>;

/** Of each strength: less the anchor's within the anchor's group, and elsewhere less its group's mean. */
export function variancesOf(
  pairs: Pairs,
  groups: number[][],
  information: Float64Array,
  precision: number,
  anchor: number,
  kept?: Covariances,
): Float64Array {
  const diagonal = diagonalOf(pairs, information, precision);
  const variances = diagonal.map((value) => 1 / value);
  const earlier = [...(kept ?? [])];
  kept?.clear();
  const places = new Uint32Array(pairs.models);
  // Pairs are in the order of their first model.
  const starts = new Uint32Array(pairs.models + 1);
  for (let pair = 0; pair < information.length; pair++) starts[pairs.first[pair]! + 1]!++;
  for (let model = 0; model < pairs.models; model++) starts[model + 1]! += starts[model]!;

  for (const group of groups) {
    const origin = group.indexOf(anchor);
    if (group.length > LARGEST_EXACT) {
      if (origin >= 0)
        for (const model of group) variances[model] = model === anchor ? 0 : variances[model]! + 1 / diagonal[anchor]!;
      continue;
    }
    for (const [place, model] of group.entries()) places[model] = place;
    const eachLink: EachLink = (visit) => {
      for (const [place, model] of group.entries()) {
        for (let pair = starts[model]!; pair < starts[model + 1]!; pair++)
          visit(place, places[pairs.second[pair]!]!, information[pair]!);
      }
    };
    const key = `${origin} ${precision} ${group.join()},`;
    // A new model comes last in its group.
    const last = earlier.find(([known]) => key.startsWith(known))?.[1];
    const own = group.map((model) => diagonal[model]!);
    const covariance = last?.update(group.length, eachLink) ? last : new Covariance(own, eachLink, precision, origin);
    if (group.length > LARGEST_AFRESH) kept?.set(key, covariance);
    for (const [place, model] of group.entries()) variances[model] = Math.max(0, covariance.variances[place]!);
  }
  return variances;
}
