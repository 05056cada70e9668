import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import type { Leaderboard } from '../../domain/arena/api.js';
import { MEAN_RATING } from '../../domain/arena/rating/ratings.js';
import type { Figure } from '../figures.js';
import { plainEnv } from '../processes.js';

export const RATED_WITHIN_SECONDS = 2;
const FITS = 3;

const OURS = fileURLToPath(new URL('./fit-main.js', import.meta.url));
// The build leaves it in the source tree.
const THEIRS = fileURLToPath(new URL('../../../bench/arena/fit.py', import.meta.url));

export interface Fit {
  /** Of each fit, without starting the program or reading the file. */
  seconds: number[];
  /** With no prior, and averaging zero. */
  ratings: Record<string, number>;
}

/** The fit alone beside choix's, and how far the server's ratings are from choix's and from the truth. */
export async function* ratings(
  python: string,
  file: string,
  truth: Map<string, number>,
  { rows }: Leaderboard,
): AsyncGenerator<Figure> {
  const ours = await fit(process.execPath, OURS, file);
  yield {
    name: 'the fit alone, with tallying and intervals',
    samples: ours.seconds,
    unit: 's',
    atMost: RATED_WITHIN_SECONDS,
  };
  const choix = await fit(python, '-I', THEIRS, file);
  yield { name: 'choix, from a tallied matrix and without intervals', samples: choix.seconds, unit: 's' };

  const furthest = (others: Fit['ratings']): number[] => [
    Math.max(...Object.entries(choix.ratings).map(([name, rating]) => Math.abs((others[name] ?? NaN) - rating))),
  ];
  yield {
    name: 'largest difference from choix, prior off',
    samples: furthest(ours.ratings),
    unit: 'points',
    atMost: 0.01,
  };
  const served = Object.fromEntries(rows.map((row) => [row.submission_id, (row.celo_rating ?? NaN) - MEAN_RATING]));
  yield { name: "largest difference from choix, the server's ratings", samples: furthest(served), unit: 'points' };

  const shift = MEAN_RATING - [...truth.values()].reduce((sum, rating) => sum + rating) / truth.size;
  const covered = rows.filter(({ submission_id, interval }) => {
    const rating = (truth.get(submission_id) ?? NaN) + shift;
    return interval && interval.low <= rating && rating <= interval.high;
  });
  yield { name: 'intervals that hold the true rating', samples: [(100 * covered.length) / truth.size], unit: '%' };
}

async function fit(program: string, ...args: string[]): Promise<Fit> {
  const { stdout } = await promisify(execFile)(program, [...args, String(FITS)], { env: plainEnv() });
  return JSON.parse(stdout) as Fit;
}
