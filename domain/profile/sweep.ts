import type { MeasurementProgress } from '../measurement/record.js';
import type { ProfileLevel } from './record.js';
import type { ProfileSettings } from '../settings/file.js';

export type Sweep = Pick<ProfileSettings, 'samples' | 'latency_budget' | 'max_concurrency' | 'levels'>;

/** As much of a level as the rules need. */
export type SweepRow = Pick<ProfileLevel, 'batch_size' | 'latency_mean'> & { failures?: number };

/** The level under way. */
export interface CurrentLevel {
  batch_size: number;
  /** Of its requests, those that are done. */
  share: number;
  seconds: number;
}

const MOST_LEVELS = 10;
/** One cold level must not end a sweep. */
const FEWEST_LEVELS = 3;
/** Leaves at least one level to bisect with. */
const MOST_DOUBLINGS = MOST_LEVELS - 1;
const SAMPLES_PER_CLIENT = 4;

/** The concurrency to measure next, or undefined when the sweep is over. `measured` is in the order of measuring. */
export function nextLevel(sweep: Sweep, measured: readonly SweepRow[]): number | undefined {
  if (measured[0]?.latency_mean === null) return undefined;
  if (sweep.levels) return sweep.levels.find((level) => !measured.some(({ batch_size }) => batch_size === level));
  if (measured.length >= MOST_LEVELS) return undefined;

  const rows = byConcurrency(measured);
  const top = rows.at(-1);
  if (!top || rows.length < FEWEST_LEVELS || isWithin(top, sweep.latency_budget)) {
    const rung = doublingLevels(sweep.max_concurrency).find((level) => level > (top?.batch_size ?? 0));
    if (rung !== undefined) return rung;
  }
  const rise = lastRise(rows, sweep.latency_budget);
  if (!rise) return undefined;
  const middle = Math.floor((rise.under.batch_size + rise.over.batch_size) / 2);
  return middle > rise.under.batch_size ? middle : undefined;
}

export function samplesFor({ samples }: Pick<Sweep, 'samples'>, concurrency: number): number {
  return Math.max(samples, SAMPLES_PER_CLIENT * concurrency);
}

/** Requests a second: the concurrency at which mean latency last rises through the budget, divided by the budget. */
export function throughputWithin(
  levels: readonly SweepRow[],
  budget: number,
): { throughput: number } | { throughput: null; reason: string } {
  const rows = byConcurrency(levels);
  const rise = lastRise(rows, budget);
  if (!rise) return { throughput: null, reason: whyNoRise(rows, budget) };
  const { under, over } = rise;
  // The mean of the requests that survived says nothing of where the budget lies, so only `under` has been shown.
  const share =
    over.failures || over.latency_mean === null
      ? 0
      : (budget - under.latency_mean) / (over.latency_mean - under.latency_mean);
  return { throughput: (under.batch_size + share * (over.batch_size - under.batch_size)) / budget };
}

export function costPerMillionTokens(hourlyPrice: number | undefined, tokensPerSecond: number): number | null {
  return hourlyPrice === undefined || !(tokensPerSecond > 0) ? null : (hourlyPrice / 3600 / tokensPerSecond) * 1e6;
}

/** Plays the rest of the sweep on latencies that are guessed from those so far. */
export function sweepProgress(
  sweep: Sweep,
  measured: readonly (SweepRow & Pick<ProfileLevel, 'seconds'>)[],
  current?: CurrentLevel,
): MeasurementProgress {
  // Each client sends its share of the samples, and one request to warm up, one after another.
  const turnsAt = (level: number): number => samplesFor(sweep, level) / level + 1;
  const timed = measured.filter(({ latency_mean }) => latency_mean !== null);
  const paces = timed.map(({ batch_size, seconds }): Point => [batch_size, seconds / turnsAt(batch_size)]);
  const latencies = timed.map(({ batch_size, latency_mean }): Point => [batch_size, latency_mean ?? 0]);
  const underWay = measured.some(({ batch_size }) => batch_size === current?.batch_size) ? undefined : current;
  if (underWay && underWay.share > 0) {
    const pace: Point = [underWay.batch_size, underWay.seconds / underWay.share / turnsAt(underWay.batch_size)];
    paces.push(pace);
    latencies.push(pace);
  }

  const played: SweepRow[] = [...measured];
  let seconds = 0;
  for (let level = nextLevel(sweep, played); level !== undefined; level = nextLevel(sweep, played)) {
    const spent = level === underWay?.batch_size ? underWay.seconds : 0;
    seconds += Math.max(0, guess(paces, level) * turnsAt(level) - spent);
    played.push({ batch_size: level, latency_mean: guess(latencies, level) });
  }
  const unknown = paces.length === 0 && played.length > measured.length;
  return { done: measured.length, total: played.length, unit: 'levels', seconds_left: unknown ? null : seconds };
}

/** Doubles from 1 to `top`. Above 256 the last steps quadruple, as doubling would use up the levels. */
function doublingLevels(top: number): number[] {
  const rungs = [1];
  for (let rung = 1; rung < top; rungs.push(rung)) {
    const doubledReach = rung * 2 * 4 ** (MOST_DOUBLINGS - rungs.length - 1);
    const isLast = rungs.length === MOST_DOUBLINGS - 1;
    rung = isLast ? top : Math.min(top, rung * (doubledReach >= top ? 2 : 4));
  }
  return rungs;
}

function byConcurrency(rows: readonly SweepRow[]): SweepRow[] {
  return [...rows].sort((a, b) => a.batch_size - b.batch_size);
}

function isWithin({ latency_mean, failures }: SweepRow, budget: number): boolean {
  return !failures && latency_mean !== null && latency_mean <= budget;
}

function lastRise(
  rows: SweepRow[],
  budget: number,
): { under: SweepRow & { latency_mean: number }; over: SweepRow } | undefined {
  const index = rows.findLastIndex((row, at) => at > 0 && !isWithin(row, budget) && isWithin(rows[at - 1]!, budget));
  const under = rows[index - 1];
  const over = rows[index];
  return under && over && { under: { ...under, latency_mean: under.latency_mean ?? 0 }, over };
}

function whyNoRise(rows: SweepRow[], budget: number): string {
  const top = rows.at(-1);
  if (!top) return 'No level was measured.';
  if (isWithin(top, budget)) {
    const where = rows.every((row) => isWithin(row, budget)) ? 'at every level, up to' : 'at the highest level,';
    return (
      `Mean latency was under the budget of ${budget} s ${where} ${top.batch_size} in flight. ` +
      'Raise profile.max_concurrency, or add a higher level to profile.levels.'
    );
  }
  if (rows.every(({ failures, latency_mean }) => failures || latency_mean === null)) {
    return "Requests failed at every level. See the levels' errors; if they timed out, raise profile.request_timeout.";
  }
  const orFailed = rows.some(({ failures }) => failures) ? ', or requests failed,' : '';
  const lower = rows[0]?.batch_size === 1 ? '' : ', or add a lower level to profile.levels';
  return `Mean latency was over the budget of ${budget} s${orFailed} at every level. Raise profile.latency_budget${lower}.`;
}

type Point = [level: number, seconds: number];

/** On the line through the two points round `level`, or the last two. One point is taken for an engine that is full. */
function guess(points: Point[], level: number): number {
  const sorted = [...points].sort(([a], [b]) => a - b);
  const above = sorted.findIndex(([at]) => at >= level);
  const index = above < 0 ? sorted.length - 1 : above;
  const [x0, y0] = sorted[index - 1] ?? [0, 0];
  const [x1, y1] = sorted[index] ?? [1, 0];
  const slope = x1 > x0 ? (y1 - y0) / (x1 - x0) : 0;
  return y1 + (level > x1 ? Math.max(0, slope) : slope) * (level - x1);
}
