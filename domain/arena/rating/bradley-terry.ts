import type { Pairs } from './pairs.js';

export interface Fit {
  /** Natural logarithms. They sum to zero within each group. */
  strengths: Float64Array;
  /** For each pair: how much its battles tell, n·p·(1 − p). */
  information: Float64Array;
}

const MOST_STEPS = 200;
const CLOSE_ENOUGH = 1e-8;

/** The most likely strengths under a normal prior of this precision, by Newton's method. `start` only saves steps. */
export function fitStrengths(pairs: Pairs, precision: number, start: ArrayLike<number> = []): Fit {
  const { models, first, second, battles, points } = pairs;
  const strengths = new Float64Array(models);
  strengths.set(start);
  const information = new Float64Array(first.length);
  for (let steps = 0; steps < MOST_STEPS; steps++) {
    const odds = strengths.map(Math.exp);
    const gradient = strengths.map((strength) => -precision * strength);
    for (let pair = 0; pair < first.length; pair++) {
      const a = first[pair]!;
      const b = second[pair]!;
      const chance = odds[a]! / (odds[a]! + odds[b]!);
      const residual = points[pair]! - battles[pair]! * chance;
      gradient[a]! += residual;
      gradient[b]! -= residual;
      information[pair] = battles[pair]! * chance * (1 - chance);
    }
    const step = solve(pairs, information, precision, gradient);
    const span = 2 * step.reduce((most, each) => Math.max(most, Math.abs(each)), 0);
    if (span < CLOSE_ENOUGH) break;
    // The curvature changes by at most e^span along the step, so this share of it never overshoots.
    const share = Math.log1p(span) / span;
    for (let model = 0; model < models; model++) strengths[model]! += share * step[model]!;
  }
  return { strengths, information };
}

export function diagonalOf(
  { models, first, second }: Pairs,
  information: Float64Array,
  precision: number,
): Float64Array {
  const diagonal = new Float64Array(models).fill(precision);
  for (let pair = 0; pair < first.length; pair++) {
    diagonal[first[pair]!]! += information[pair]!;
    diagonal[second[pair]!]! += information[pair]!;
  }
  return diagonal;
}

/** By conjugate gradients, which need only the pairs that have met. */
function solve(pairs: Pairs, information: Float64Array, precision: number, wanted: Float64Array): Float64Array {
  const { models, first, second } = pairs;
  const diagonal = diagonalOf(pairs, information, precision);
  const solution = new Float64Array(models);
  const residual = wanted.slice();
  const scaled = (): Float64Array => residual.map((value, model) => value / diagonal[model]!);
  let direction = scaled();
  let size = dot(residual, direction);
  const enough = Math.max(size * 1e-8, 1e-22);

  for (let steps = 0; size > enough && steps < models + 50; steps++) {
    const image = direction.map((value) => precision * value);
    for (let pair = 0; pair < first.length; pair++) {
      const pull = information[pair]! * (direction[first[pair]!]! - direction[second[pair]!]!);
      image[first[pair]!]! += pull;
      image[second[pair]!]! -= pull;
    }
    const length = size / dot(direction, image);
    for (let model = 0; model < models; model++) {
      solution[model]! += length * direction[model]!;
      residual[model]! -= length * image[model]!;
    }
    const next = scaled();
    const before = direction;
    const kept = dot(residual, next) / size;
    size *= kept;
    direction = next.map((value, model) => value + kept * before[model]!);
  }
  return solution;
}

function dot(a: Float64Array, b: Float64Array): number {
  return a.reduce((sum, value, index) => sum + value * b[index]!, 0);
}
