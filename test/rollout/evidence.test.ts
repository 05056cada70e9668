import { expect, it } from 'vitest';
import { findingsOf, verdictOn } from '../../domain/rollout/evidence.js';
import { rolloutSettings } from '../../domain/rollout/settings.js';
import { differenceBounds, shareBounds } from '../../domain/statistics/sequential-test.js';
import { seeded } from '../support/seeded.js';
import { simulate } from './simulation.js';

const random = seeded(19);
const runs = (count: number, incumbent, candidate) =>
  Array.from({ length: count }, () => simulate({ incumbent, candidate: { ...incumbent, ...candidate } }, random));

it.each([
  ['never fails', { fails: 0, slowness: 1 }],
  ['fails 1%, and gets feedback', { fails: 0.01, slowness: 1, liked: 0.7 }],
])('rolls back at most 5% of candidates that equal an incumbent which %s', (_, incumbent) => {
  expect(runs(60, incumbent, {}).filter(({ isPromoted }) => !isPromoted).length).toBeLessThanOrEqual(3);
});

it.each([
  ['fails 20% of requests', { fails: 0.2 }, 25],
  ['is three times slower', { slowness: 3 }, 25],
  ['gets half the thumbs', { liked: 0.35 }, 50],
  ['fails 4% of requests', { fails: 0.04 }, 100],
])('rolls back a candidate that %s', (_, fault, most) => {
  const ended = runs(60, { fails: 0, slowness: 1, ...('liked' in fault && { liked: 0.7 }) }, fault);
  expect(ended.filter(({ isPromoted, weight }) => isPromoted || weight > most)).toEqual([]);
});

it.each([
  [0, 0],
  [5, 5000],
  [5000, 0],
  [30, 600],
])('does not pass on %i flawless requests against %i', (...counts) => {
  const [candidate, incumbent] = counts.map((answered) => ({
    requests: { failed: 0, answered, sum: 0, squares: 0 },
    feedback: { count: 0, sum: 0, squares: 0 },
  }));
  const findings = findingsOf({ plan: rolloutSettings.parse({}), step: 1, candidate, incumbent, getsFeedback: false });
  expect(verdictOn(findings)).toBe('undecided');
  expect(findings[2]).toMatchObject({ verdict: 'not_measured', interval: null, candidate: { value: null } });
});

it('has bounds that hold the truth in 95% of runs, though they are read again and again', () => {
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
      const [share, difference] = [shareBounds(hits, count, 0.025), differenceBounds(first, second, 0.4, 0.025)];
      missed.share ||= share.low > 0.1 || share.high < 0.1;
      missed.difference ||= difference.low > 0 || difference.high < 0;
    }
    for (const kind of ['share', 'difference']) misses[kind] += Number(missed[kind]);
  }
  expect(Math.max(misses.share, misses.difference)).toBeLessThanOrEqual(10);
});
