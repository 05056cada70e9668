import { expect, it } from 'vitest';
import { findingsOf, verdictOn } from '../../domain/rollout/evidence.js';
import { rolloutSettings } from '../../domain/rollout/settings.js';
import { emptyTally } from '../../domain/rollout/stored.js';
import { differenceBounds, shareBounds } from '../../domain/statistics/sequential-test.js';
import { seeded } from '../support/seeded.js';
import { simulate } from './simulation.js';

const random = seeded(19);
const runs = (setting) =>
  Array.from({ length: 40 }, () => simulate({ incumbent: {}, candidate: {}, ...setting }, random));
const FLAKY = { fails: 0.01, liked: 0.7 };

it.each([
  ['neither fails', {}],
  ['both fail 1%, and get feedback', { incumbent: FLAKY, candidate: FLAKY }],
  ['the machine grows ever busier', { drift: 3 }],
  ['the busier model is the slower', { isSaturated: true, steps: [50, 75, 100] }],
])('rolls back at most 5% of equal candidates where %s', (_, setting) => {
  expect(runs(setting).filter(({ isPromoted }) => !isPromoted).length).toBeLessThanOrEqual(2);
});

it('does not take the difference between a hundred users for that of the models', () => {
  const ended = Array.from({ length: 4 }, () => runs({ users: 100 })).flat();
  const count = (wanted) => ended.filter(({ verdict }) => verdict === wanted).length;
  expect(count('worse')).toBeLessThanOrEqual(2);
  // The rest run out of time, mostly where 5% of the users are one or none.
  expect(count('passed')).toBeGreaterThanOrEqual(144);
});

it.each([
  ['fails 20% of requests', { candidate: { fails: 0.2 } }, 25],
  ['is three times slower', { candidate: { slowness: 3 } }, 25],
  ['is three times slower, for a hundred users', { candidate: { slowness: 3 }, users: 100 }, 25],
  ['writes three times as much', { candidate: { wordiness: 3 } }, 25],
  ['gets half the thumbs', { incumbent: { liked: 0.7 }, candidate: { liked: 0.35 } }, 50],
  ['fails 4% of requests', { candidate: { fails: 0.04 } }, 100],
])('rolls back a candidate that %s', (_, setting, most) => {
  expect(runs(setting).filter(({ isPromoted, weight }) => isPromoted || weight > most)).toEqual([]);
});

/** So many flawless requests from each of so many users, for the candidate and the incumbent. */
function findingsFor(counts: number[], users: number, feedback = [], seconds = 60) {
  const [candidate, incumbent] = counts.map((answered) => ({
    requests: Array(users).fill({ ...emptyTally(), answered }),
    feedback,
  }));
  return findingsOf({ plan: rolloutSettings.parse({}), step: 1, candidate, incumbent, seconds });
}

it.each([
  [[0, 0], 10],
  [[1, 500], 10],
  [[500, 0], 10],
  [[3, 60], 10],
  [[5000, 5000], 1],
])('does not pass on %j flawless requests from each of %i users', (counts, users) => {
  const findings = findingsFor(counts, users);
  expect(verdictOn(findings)).toBe('undecided');
  expect(findings[2]).toMatchObject({ verdict: 'not_measured', interval: null, candidate: { value: null } });
});

it('waits for feedback only while enough of it comes', () => {
  const thumbs = Array.from({ length: 12 }, (_, at) => ({ count: 1, sum: at % 2, squares: at % 2 }));
  expect([60, 3600].map((seconds) => verdictOn(findingsFor([500, 500], 10, thumbs, seconds)))).toEqual([
    'undecided',
    'passed',
  ]);
});

it('has bounds that hold the truth in 95% of runs, though they are read again and again', () => {
  const estimateOf = ({ count, sum, squares }) => ({
    mean: sum / count,
    variance: (squares - sum ** 2 / count) / (count - 1) / count,
  });
  const misses = { share: 0, difference: 0 };
  for (let run = 0; run < 200; run++) {
    const [first, second] = [0, 1].map(() => ({ count: 0, sum: 0, squares: 0 }));
    const missed = { share: false, difference: false };
    for (let count = 1, hits = 0; count <= 600; count++) {
      hits += Number(random() < 0.1);
      for (const sums of [first, second]) {
        const value = -Math.log(1 - random());
        Object.assign(sums, { count, sum: sums.sum + value, squares: sums.squares + value ** 2 });
      }
      if (count % 20 > 0) continue;
      const share = shareBounds(hits, count, 0.025);
      const difference = differenceBounds(estimateOf(first), estimateOf(second), 0.4, 0.025);
      missed.share ||= share.low > 0.1 || share.high < 0.1;
      missed.difference ||= difference.low > 0 || difference.high < 0;
    }
    for (const kind of ['share', 'difference']) misses[kind] += Number(missed[kind]);
  }
  expect(Math.max(misses.share, misses.difference)).toBeLessThanOrEqual(10);
});
