import { describe, expect, test } from 'vitest';
import { nextMoves, type Runner } from '../../domain/evaluation/race.js';
import { verdictsOf, whyNotWithin } from '../../domain/evaluation/verdicts.js';
import { meanInterval, pairedDifference } from '../../domain/statistics/means.js';
import { studentQuantile } from '../../domain/statistics/student.js';
import { seeded } from '../support/seeded.js';

const shares = (values: number[]) => ({ values, isShare: true });
const rightOf = (right: number, total: number) => shares(Array.from({ length: total }, (_, at) => Number(at < right)));

/** Models of these accuracies, on examples that are easy or hard for all of them half of the time. */
function drawn(accuracies: number[], total: number, random: () => number) {
  const hardness = Array.from({ length: total }, random);
  return accuracies.map((accuracy) => hardness.map((hard) => Number((random() < 0.5 ? hard : random()) < accuracy)));
}

/** Plays a comparison as its activity does. */
function race(all: number[][], baseline: string | null = null) {
  const total = all[0].length;
  const entrants: Runner[] = all.map((_, at) => ({
    id: String(at),
    scores: shares([]),
    isAtHand: true,
    hasFailed: false,
  }));
  const field = { entrants, baseline, total };
  for (let isOver = false; !isOver;) {
    isOver = true;
    for (const [id, move] of nextMoves(field)) {
      if (typeof move !== 'number') continue;
      entrants[+id].scores = shares(all[+id].slice(0, move));
      isOver = false;
    }
  }
  const spent = entrants.reduce((sum, { scores }) => sum + scores.values.length, 0) / (all.length * total);
  return { ...verdictsOf(field), spent };
}

const shareOf = (runs: number, holds: () => boolean) =>
  Array.from({ length: runs }, holds).filter(Boolean).length / runs;

describe('as scipy.stats has them', () => {
  test.each([
    [0.025, 1, 12.7062],
    [0.025, 2, 4.3027],
    [0.025, 19, 2.093],
    [0.0005, 21, 3.8193],
    [0.05, 100, 1.6602],
    [1e-5, 999, 4.2855],
  ])("Student's quantile for a tail of %d and %d degrees", (tail, degrees, expected) => {
    expect(studentQuantile(tail, degrees)).toBeCloseTo(expected, 3);
  });

  test('the intervals of a mean, a share and a paired difference', () => {
    const first = [-1.2, -0.4, -3.1, -0.9, -2.2, -0.1, -1.7, -0.6];
    const second = [-1.9, -0.5, -3.0, -1.8, -2.9, -0.7, -1.6, -1.5];
    const near = (low: number, high: number) => ({ low: expect.closeTo(low, 4), high: expect.closeTo(high, 4) });
    const sums = { count: 8, sum: first.reduce((a, b) => a + b), squares: first.reduce((a, b) => a + b * b, 0) };
    expect(meanInterval(sums, false)).toEqual(near(-2.11786, -0.43214));
    expect(meanInterval({ count: 20, sum: 19, squares: 19 }, true)).toEqual(near(0.76387, 0.99112));
    const [own, other] = [first, second].map((values) => ({ values, isShare: false }));
    expect(pairedDifference(own, other, 8, 0.025)).toMatchObject(near(0.10518, 0.81982));
  });
});

test('a failed request has the lowest score', () => {
  expect(pairedDifference(shares([NaN, 1]), shares([1, 1]), 2, 0.025).mean).toBe(-0.5);
  const [own, other] = [
    [NaN, -1],
    [-2, -9],
  ].map((values) => ({ values, isShare: false }));
  expect(pairedDifference(own, other, 2, 0.025).mean).toBe((-9 + 2 + (-1 + 9)) / 2);
});

test('of builds that got 7, 20, 19 and 13 of 20 right, it names the best and says what it cannot tell', () => {
  const entrants = [7, 20, 19, 13].map((right) => ({ id: `got-${right}`, scores: rightOf(right, 20) }));
  const against = (baseline: string | null) => verdictsOf({ entrants, baseline, total: 20 });
  expect(against('got-7')).toMatchObject({
    recommended: 'got-20',
    recommendation: expect.stringMatching(/^Ship got-20.*cannot tell it from got-19\.$/),
  });
  const { recommended, judgements } = against(null);
  expect(recommended).toBeNull();
  expect([...judgements.values()].map(({ verdict }) => verdict)).toEqual(['worse', 'undecided', 'undecided', 'worse']);
  expect(judgements.get('got-19').more_examples).toBeGreaterThan(100);
});

test('nothing is recommended against a baseline that could not be evaluated', () => {
  const entrants = [
    { id: 'old', scores: shares([]) },
    { id: 'new', scores: rightOf(9, 10) },
  ];
  expect(verdictsOf({ entrants, baseline: 'old', total: 10 })).toMatchObject({
    recommended: null,
    recommendation: expect.stringContaining('Not evaluated: old'),
  });
});

test('a gate needs evidence: agreement on a few examples is none', () => {
  const why = (right: number, theirs: number, total: number) =>
    whyNotWithin(rightOf(right, total), rightOf(theirs, total), { margin: 0.05, total });
  expect(why(7, 20, 20)).toContain('which is more than a loss of 5 points');
  expect(why(10, 10, 10)).toMatch(/does not rule out a loss of 5 points\. About \d+ more/);
  expect([why(90, 90, 100), why(20, 13, 20)]).toEqual([undefined, undefined]);
  expect(whyNotWithin(rightOf(80, 80), rightOf(50, 100), { margin: 0.05, total: 100 })).toContain('the set has 100');
});

describe('in simulation', () => {
  test.each([null, '0'])(
    'ten equal models yield a false winner at most once in twenty, with the baseline %s',
    (baseline) => {
      const random = seeded(1);
      const rate = shareOf(400, () => race(drawn(Array(10).fill(0.7), 100, random), baseline).recommended !== null);
      console.log(`A false winner among ten, with the baseline ${baseline}: ${rate}`);
      expect(rate).toBeLessThanOrEqual(0.05);
    },
  );

  test.each([2, 3])('so do %d equal models, however often they are looked at', (count) => {
    const random = seeded(5);
    const rate = shareOf(2000, () => race(drawn(Array(count).fill(0.7), 200, random)).recommended !== null);
    console.log(`A false winner among ${count}: ${rate}`);
    expect(rate).toBeLessThanOrEqual(0.05);
  });

  test('early stopping finds a clear best of ten with at most half the answers', () => {
    const random = seeded(2);
    const races = Array.from({ length: 30 }, () =>
      race(drawn([0.6, 0.65, 0.7, 0.85, 0.7, 0.65, 0.6, 0.55, 0.7, 0.5], 1000, random)),
    );
    expect(races.map(({ recommended }) => recommended)).toEqual(Array(30).fill('3'));
    const spent = races.map(({ spent }) => spent);
    console.log(`Answers spent: ${spent.reduce((a, b) => a + b) / spent.length}, and at worst ${Math.max(...spent)}`);
    expect(Math.max(...spent)).toBeLessThanOrEqual(0.5);
  });

  test('a model that is worse by just the margin passes a gate about 5% of the time', () => {
    const random = seeded(3);
    const passes = () => {
      const [own, other] = drawn([0.75, 0.8], 200, random).map(shares);
      return whyNotWithin(own, other, { margin: 0.05, total: 200 }) === undefined;
    };
    const rate = shareOf(2000, passes);
    console.log(`Passed at the margin: ${rate}`);
    expect(rate).toBeCloseTo(0.05, 1.5);
  });

  test('as many more examples as it asks for do decide it, most of the time', () => {
    const random = seeded(4);
    const judged = (all: number[][]) =>
      verdictsOf({
        entrants: all.map((values, at) => ({ id: String(at), scores: shares(values) })),
        baseline: '0',
        total: all[0].length,
      }).judgements.get('1');
    const typical = Array.from({ length: 200 }, () => judged(drawn([0.7, 0.76], 100, random))).find(
      ({ difference }) => Math.abs(difference.mean - 0.06) < 1e-9,
    );
    expect(typical.verdict).toBe('undecided');
    expect(
      shareOf(200, () => judged(drawn([0.7, 0.76], 100 + typical.more_examples, random)).verdict === 'better'),
    ).toBeGreaterThan(0.7);
  });
});

test('recommends the clear winner over a rival that is both worse and unfit', () => {
  const entrant = (id: string, value: number) => ({ id, scores: { values: Array(30).fill(value), isShare: true } });
  const entrants = [entrant('good', 1), { ...entrant('bad', 0), unfit: 'It is unsafe' }];
  for (const baseline of [null, 'good']) expect(verdictsOf({ entrants, baseline, total: 30 }).recommended).toBe('good');
});

test('a model that ran ahead of a rival with no room is stopped only once it has answered what it was asked', () => {
  const runner = (id: string, score: number, count: number, isUnderWay = false) => ({
    id,
    scores: { values: Array(count).fill(score), isShare: true },
    isAtHand: true,
    hasFailed: false,
    isUnderWay,
  });
  const movesOf = (baseline: string | null, ...entrants: Runner[]) =>
    Object.fromEntries(nextMoves({ entrants, baseline, total: 200 }));
  expect(movesOf(null, runner('bad', 0, 27, true), runner('good', 1, 200))).toEqual({ bad: 40, good: 'finished' });
  expect(movesOf(null, runner('bad', 0, 40), runner('good', 1, 200))).toEqual({ bad: 'beaten', good: 'finished' });
  expect(movesOf('good', runner('bad', 0, 20), runner('good', 1, 27, true))).toEqual({ bad: 'beaten', good: 40 });
  expect(movesOf('good', runner('bad', 0, 20), runner('good', 1, 40))).toEqual({ bad: 'beaten', good: 'finished' });
});
