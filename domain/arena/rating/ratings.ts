import { fitStrengths } from './bradley-terry.js';
import type { BattleLog } from '../log.js';
import type { BattleJudge } from '../outcomes.js';
import { groupsOf, tally } from './pairs.js';
import { variancesOf, type Covariances } from './variances.js';

/** Points for each unit of strength: 400 for a factor of ten. */
export const ELO = 400 / Math.LN10;
export const PRIOR_POINTS = 400;
export const MEAN_RATING = 1000;
const Z_95 = 1.959964;
/** Stands for no prior, and still lets the matrix be factored. */
const FAINTEST_PRECISION = 1e-7;
/** As much as four even battles tell. With the next, it keeps a few ties from narrowing the intervals. */
const PRIOR_INFORMATION = 1;
const LEAST_SPREAD = 0.25;
/** No finite estimate has an error like this, in points. */
const BOUNDLESS = 10_000;

export interface RatingOptions {
  /** The prior's standard deviation in points, or null for none. */
  prior?: number | null;
  anchor?: { model: string; rating: number };
}

export interface Rated {
  name: string;
  /** Null, like the next three, for a model with errors and no battle. */
  celo_rating: number | null;
  standard_error: number | null;
  interval: { low: number; high: number } | null;
  /** From 1. Ratings compare only within one. */
  group: number | null;
  num_battles: number;
  num_wins: number;
  num_ties: number;
  num_errors: number;
  win_ratio: number | null;
}

export interface Ratings {
  /** Best first. */
  models: Rated[];
  battles: number;
  warnings: string[];
}

/** What one fit of a log leaves for the next, which then takes a fraction of the time. */
export interface LastFit {
  strengths?: Float64Array;
  covariances: Covariances;
}

export function rate(
  log: BattleLog,
  judges: readonly BattleJudge[],
  options: RatingOptions = {},
  last?: LastFit,
): Ratings {
  const { prior = PRIOR_POINTS } = options;
  const precision = prior === null ? FAINTEST_PRECISION : (ELO / prior) ** 2;
  const { pairs, totals } = tally(log, judges);
  const { strengths, information } = fitStrengths(pairs, precision, last?.strengths);
  if (last) last.strengths = strengths;
  const groups = groupsOf(pairs, totals);
  const anchor = options.anchor ? log.names.indexOf(options.anchor.model) : -1;

  // A tie is half a win, and varies less than a win or a loss would.
  for (let pair = 0; pair < information.length; pair++) {
    information[pair]! /= Math.max(LEAST_SPREAD, 1 - pairs.ties[pair]! / 4 / (information[pair]! + PRIOR_INFORMATION));
  }
  const variances = variancesOf(pairs, groups, information, precision, anchor, last?.covariances);

  const placed = new Map<number, { group: number; shift: number }>();
  for (const [index, group] of groups.entries()) {
    const shift = group.includes(anchor) ? options.anchor!.rating - ELO * strengths[anchor]! : MEAN_RATING;
    for (const model of group) placed.set(model, { group: index + 1, shift });
  }
  const models = log.names.flatMap((name, model): Rated | [] => {
    const num_battles = totals.battles[model]!;
    const num_wins = totals.wins[model]!;
    const num_errors = totals.errors[model]!;
    const counts = { name, num_battles, num_wins, num_ties: totals.ties[model]!, num_errors };
    const place = placed.get(model);
    if (!place) return num_errors > 0 ? { ...UNRATED, ...counts } : [];
    const rating = place.shift + ELO * strengths[model]!;
    const error = ELO * Math.sqrt(variances[model]!);
    const interval = { low: rounded(rating - Z_95 * error), high: rounded(rating + Z_95 * error) };
    const figures = { celo_rating: rounded(rating), standard_error: rounded(error), interval, group: place.group };
    // Spreading two objects would take a tenth of a refit's time.
    return Object.assign(figures, counts, { win_ratio: num_wins / num_battles });
  });
  models.sort((a, b) => (b.celo_rating ?? -1e9) - (a.celo_rating ?? -1e9) || (a.name < b.name ? -1 : 1));

  const warnings = [];
  if (groups.length > 1) warnings.push(neverMet(groups.map((group) => group.map((model) => log.names[model]!))));
  if (options.anchor && groups.length > 0 && !placed.has(anchor)) {
    warnings.push(`The anchor ${options.anchor.model} has fought no battle, so the ratings average ${MEAN_RATING}.`);
  }
  if (models.some(({ standard_error }) => Number(standard_error) > BOUNDLESS)) {
    warnings.push(
      'Some models never lost, or never won, against the rest. Without the prior their ratings mean nothing.',
    );
  }
  return { models, battles: sum(totals.battles) / 2, warnings };
}

export const UNRATED: Omit<Rated, 'name'> = {
  celo_rating: null,
  standard_error: null,
  interval: null,
  group: null,
  win_ratio: null,
  num_battles: 0,
  num_wins: 0,
  num_ties: 0,
  num_errors: 0,
};

function sum(values: Iterable<number>): number {
  let total = 0;
  for (const value of values) total += value;
  return total;
}

/** Far finer than a rating means, and coarser than the order of a sum can change it. */
function rounded(points: number): number {
  return Math.round(points * 1e4) / 1e4;
}

function neverMet(groups: string[][]): string {
  const shown = groups.slice(0, 4).map((names) => names.slice(0, 3).join(', ') + (names.length > 3 ? ', …' : ''));
  return `${groups.length} groups of models have never met, and ratings compare only within one: ${shown.join('; ')}`;
}
