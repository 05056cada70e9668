import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import {
  costPerMillionTokens,
  nextLevel,
  samplesFor,
  sweepProgress,
  throughputWithin,
  type Sweep,
  type SweepRow,
} from '../../domain/profile/sweep.js';

const SWEEP: Sweep = { samples: 200, latency_budget: 3.7, max_concurrency: 195 };
const row = (batch_size: number, latency_mean: number | null, failures = 0) => ({ batch_size, latency_mean, failures });

function play(sweep: Partial<Sweep>, measure: (level: number, index: number) => SweepRow) {
  const rows: SweepRow[] = [];
  for (let level; rows.length < 200 && (level = nextLevel({ ...SWEEP, ...sweep }, rows));) {
    rows.push(measure(level, rows.length));
  }
  return rows;
}

const levelsOf = (sweep: Partial<Sweep>, latency: (level: number) => number | null) =>
  play(sweep, (level) => row(level, latency(level))).map(({ batch_size }) => batch_size);

describe('nextLevel', () => {
  it('doubles, and then bisects around the budget', () => {
    expect(levelsOf({}, (level) => level / 3)).toEqual([1, 2, 4, 8, 16, 12, 10, 11]);
  });

  it('ends at max_concurrency, with longer steps where doubling would not get there', () => {
    expect(levelsOf({}, () => 1)).toEqual([1, 2, 4, 8, 16, 32, 64, 128, 195]);
    expect(levelsOf({ max_concurrency: 4096 }, () => 1)).toEqual([1, 2, 4, 8, 16, 64, 256, 1024, 4096]);
    expect(levelsOf({ max_concurrency: 1 }, () => 1)).toEqual([1]);
  });

  it('goes on after a cold first level', () => {
    expect(levelsOf({}, (level) => (level === 1 ? 4.2 : level / 2))).toEqual([1, 2, 4, 8, 6, 7]);
    expect(levelsOf({}, () => 9)).toEqual([1, 2, 4]);
  });

  it('takes a level with failures as over the budget', () => {
    const rows = play({}, (level) => row(level, 1, level > 5 ? 1 : 0));
    expect(rows.map(({ batch_size }) => batch_size)).toEqual([1, 2, 4, 8, 6, 5]);
  });

  it('stops if nothing succeeded at the first level', () => {
    expect(levelsOf({}, () => null)).toEqual([1]);
    expect(levelsOf({ levels: [3, 5] }, () => null)).toEqual([3]);
  });

  it('runs a list in order, each level once', () => {
    expect(levelsOf({ levels: [5, 1, 5, 300] }, () => 9)).toEqual([5, 1, 300]);
  });

  it('measures 3 to 10 levels within the limit, none twice, whatever the engine does', () => {
    const outcome = fc.tuple(fc.double({ min: 0.01, max: 6, noNaN: true }), fc.nat(9));
    const outcomes = fc.array(outcome, { minLength: 11, maxLength: 11 });
    fc.assert(
      fc.property(fc.integer({ min: 1, max: 4096 }), outcomes, (max_concurrency, drawn) => {
        const rows = play({ max_concurrency }, (level, at) => row(level, drawn[at]![0], drawn[at]![1] === 9 ? 1 : 0));
        const levels = rows.map(({ batch_size }) => batch_size);
        expect(levels.length).toBeGreaterThanOrEqual(Math.min(3, max_concurrency));
        expect(levels.length).toBeLessThanOrEqual(10);
        expect(new Set(levels).size).toBe(levels.length);
        expect(Math.max(...levels)).toBeLessThanOrEqual(max_concurrency);
      }),
    );
  });

  it('reaches every max_concurrency with a level to spare', () => {
    for (let max_concurrency = 1; max_concurrency <= 4096; max_concurrency++) {
      const levels = levelsOf({ max_concurrency }, () => 1);
      expect([levels.at(-1), levels.length < 10]).toEqual([max_concurrency, true]);
    }
  });

  it('finds the throughput of an engine that is full', () => {
    fc.assert(
      fc.property(fc.double({ min: 0.3, max: 1100, noNaN: true }), (rate) => {
        const rows = play({ max_concurrency: 4096 }, (level) => row(level, level / rate));
        expect(throughputWithin(rows, 3.7).throughput).toBeCloseTo(rate, 6);
      }),
    );
  });
});

describe('throughputWithin', () => {
  it('gives 0.84 for the recorded table, whose first row is cold', () => {
    // From a public run log of Chai Research's Chaiverse.
    const rows = [4.18305, 2.98404, 3.62316, 4.34303, 8.12943].map((mean, index) => row(index + 1, mean));
    expect(throughputWithin(rows, 3.7).throughput?.toFixed(2)).toBe('0.84');
    expect(throughputWithin(rows.reverse(), 3.7).throughput?.toFixed(2)).toBe('0.84');
  });

  it.each([1, 3.8, null])('goes no further than the last level without failures, before a mean of %s', (mean) => {
    expect(throughputWithin([row(2, 1), row(4, 2), row(8, mean, 3)], 3.7)).toEqual({ throughput: 4 / 3.7 });
  });

  it.each([
    [[row(1, 1), row(4, 2)], /under.*every level.*4 in flight.*profile\.max_concurrency/],
    [[row(1, 5), row(4, 2)], /under.*highest level.*profile\.max_concurrency/],
    [[row(1, 5), row(4, 9)], /over.*every level.*profile\.latency_budget\.$/],
    [[row(2, 5), row(4, 1, 1)], /over.*or requests failed.*lower level/],
    [[row(1, null, 8)], /failed at every level/],
    [[], /No level/],
  ])('says why there is no figure for %j', (rows, reason) => {
    expect(throughputWithin(rows, 3.7)).toEqual({ throughput: null, reason: expect.stringMatching(reason) });
  });
});

it('takes at least four samples for each request in flight', () => {
  expect([1, 50, 51].map((level) => samplesFor(SWEEP, level))).toEqual([200, 200, 204]);
});

it('prices tokens only when there is a price and there are tokens', () => {
  expect(costPerMillionTokens(3.6, 500)).toBeCloseTo(2);
  expect(costPerMillionTokens(0, 500)).toBe(0);
  expect([costPerMillionTokens(undefined, 500), costPerMillionTokens(3.6, 0)]).toEqual([null, null]);
});

describe('sweepProgress', () => {
  const sweep = { ...SWEEP, samples: 8 };
  const timed = (level: number) => ({ ...row(level, level / 3), seconds: (samplesFor(sweep, level) + level) / 3 });
  const whole = levelsOf(sweep, (level) => level / 3).map(timed);
  const secondsFrom = (index: number) => whole.slice(index).reduce((sum, { seconds }) => sum + seconds, 0);

  it('tells no time before a request has ended', () => {
    const progress = sweepProgress(sweep, [], { batch_size: 1, share: 0, seconds: 5 });
    expect(progress).toEqual({ done: 0, total: 9, unit: 'levels', seconds_left: null });
  });

  it('foresees the rest of the sweep of an engine that is full', () => {
    for (let done = 1; done <= whole.length; done++) {
      const seconds_left = expect.closeTo(secondsFrom(done));
      expect(sweepProgress(sweep, whole.slice(0, done))).toMatchObject({ done, total: whole.length, seconds_left });
    }
  });

  it('counts the level under way', () => {
    const current = { batch_size: 1, share: 1 / 3, seconds: 1 };
    expect(sweepProgress(sweep, [], current).seconds_left).toBeCloseTo(secondsFrom(0) - 1);
  });
});
