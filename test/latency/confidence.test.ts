import { describe, expect, it } from 'vitest';
import { upgradedGate } from '../../domain/submission/gate.js';
import { summarizeRound } from '../../domain/latency/rounds.js';
import { judgeCheck, planRound } from '../../domain/latency/rules.js';
import type { LatencyRound } from '../../domain/submission/record.js';
import { sideShown, type Question } from '../../domain/statistics/sequential-test.js';
import { settingsFile } from '../../domain/settings/file.js';
import { validate } from '../../domain/parsing/validate.js';

const ruleOf = (latency_check: object) => validate(settingsFile, { latency_check }, 'slipway.yaml').latency_check;

/** The exact chance of each verdict within `cap` requests, when `decide` is asked after every one. */
function chances(share: number, cap: number, decide: (counts: { within: number; over: number }) => string | null) {
  const ended: Record<string, number> = { within: 0, over: 0 };
  let open = [1];
  for (let sent = 1; sent <= cap; sent++) {
    open = [...open, 0].map((chance, within, before) => {
      const reached = chance * (1 - share) + (before[within - 1] ?? 0) * share;
      const side = reached > 0 && decide({ within, over: sent - within });
      if (side) ended[side]! += reached;
      return side ? 0 : reached;
    });
  }
  return ended as { within: number; over: number };
}

const NONE = { within: 0, over: 0 };

/** The same after a warm-up of five, which is either flawless or not. */
function exactly(share: number, cap: number, question: Question) {
  const [warm, cold] = [
    { within: 5, over: 0 },
    { within: 4, over: 1 },
  ].map((warmUp) => chances(share, cap, (counts) => sideShown(warmUp, counts, question)));
  const mixed = (side: 'within' | 'over') => share ** 5 * warm![side] + (1 - share ** 5) * cold![side];
  return { within: mixed('within'), over: mixed('over') };
}

/** Runs a check on a repeating pattern: `.` is fast, `=` at the limit, `S` slow, and `x` fails. */
function run(pattern: string, settings: object = {}) {
  const rule = ruleOf({ limit: 2, ...settings });
  const rounds: LatencyRound[] = [];
  for (let sent = 0; ;) {
    const { requests, settledBy } = planRound(rounds, rule);
    const latencies: number[] = [];
    const errors: string[] = [];
    while (latencies.length + errors.length < requests && !settledBy({ latencies, failed: errors.length })) {
      const seconds = { '.': 1, '=': 2, S: 3 }[pattern[sent++ % pattern.length]!];
      if (seconds) latencies.push(seconds);
      else errors.push('HTTP 500');
    }
    const round = summarizeRound(latencies, errors, rule.percentile);
    const verdict = judgeCheck(rounds, round, rule);
    rounds.push(round);
    if (verdict.passed !== null) return { ...verdict, sent, rounds: rounds.length };
  }
}

describe('the sequential test', () => {
  it.each([
    [70, 0.95],
    [70, 0.6],
    [70, 0.999],
    [10, 0.9],
    [50, 0.99],
    [95, 0.95],
    [99, 0.9],
  ])('at p%d and %d errs within its bound on each side, over every path', (percentile, confidence) => {
    // A model exactly at the limit is the worst case for both.
    const errors = Object.values(exactly(percentile / 100, 1000, { percentile, confidence }));
    expect(Math.max(...errors)).toBeLessThanOrEqual(1 - confidence);
    // A test that never decided would be within any bound.
    expect(Math.min(...errors)).toBeGreaterThan((1 - confidence) / 10);
  });

  it('is held to a bound that a z-test after every request breaks', () => {
    const { within } = chances(0.7, 300, ({ within, over }) => {
      const sent = within + over;
      return within - 0.7 * sent > 1.645 * Math.sqrt(0.21 * sent) ? 'within' : null;
    });
    expect(within).toBeGreaterThan(0.2);
  });

  it('still decides at counts whose likelihoods overflow', () => {
    const question = { percentile: 70, confidence: 0.95 };
    const sides = [9000, 7000, 1000].map((within) => sideShown(NONE, { within, over: 10_000 - within }, question));
    expect(sides).toEqual(['within', null, 'over']);
  });
});

describe('the default rule', () => {
  /** The exact chance of a pass, over every path through the functions that the real check calls. */
  function chanceToPass(share: number, warmUp?: number[]) {
    const rule = ruleOf({ limit: 2 });
    const roundOf = (within: number, over: number) =>
      summarizeRound([...Array(within).fill(1), ...Array(over).fill(3)], [], 70);
    const after = (first: LatencyRound) =>
      chances(share, 95, ({ within, over }) => {
        const { passed } = judgeCheck([first], roundOf(within, over), rule);
        return passed === null ? null : passed ? 'within' : 'over';
      }).within;
    if (warmUp) return after(summarizeRound(warmUp, [], 70));
    return share ** 5 * after(roundOf(5, 0)) + (1 - share ** 5) * after(roundOf(4, 1));
  }

  it.each([
    [0.5, 0, 0.01],
    [0.6, 0, 0.05],
    [0.75, 0.8, 1],
    [0.8, 0.95, 1],
    [0.9, 0.99, 1],
  ])('passes a model with %d within the limit between %d and %d of the time, warm or cold', (share, least, most) => {
    for (const chance of [chanceToPass(share), chanceToPass(share, [9, 9, 9, 9, 9])]) {
      expect(chance).toBeGreaterThanOrEqual(least);
      expect(chance).toBeLessThanOrEqual(most);
    }
  });

  it('passes a clearly fast model in 10 requests, and names the figure, the counts and the limit', () => {
    expect(run('.')).toEqual({
      passed: true,
      close: false,
      pooled: { requests: 10, within: 10, latency: 1 },
      sent: 10,
      rounds: 2,
      reason:
        'p70 latency was 1 s, with 10 of 10 requests within the limit of 2 s (latency_check.limit): ' +
        'shown within it with 95% confidence',
    });
    for (const requests of [1, 3, 1000]) expect(run('.', { requests })).toMatchObject({ passed: true, sent: 10 });
  });

  it('fails a clearly slow one in 15', () => {
    const reason = expect.stringMatching(/^p70 latency was 3 s, with 0 of 10 requests after the warm-up .*shown over/);
    expect(run('S')).toMatchObject({ passed: false, close: false, sent: 15, reason });
  });

  it.each(['S', 'SSSSS', 'xxxxx', 'S.x.S'])('does not hold a first round of %s against a model', (first) => {
    const pooled = { requests: 13, within: 13, latency: 1 };
    expect(run(first.padEnd(100, '.'), { rounds: 1 })).toMatchObject({ passed: true, sent: 18, pooled });
  });

  it('outlasts a cold start of two rounds', () => expect(run('S'.repeat(10).padEnd(100, '.')).passed).toBe(true));

  it('takes a request exactly at the limit as within it', () => expect(run('=').passed).toBe(true));

  it.each([
    ['...S', true, 1],
    ['..S', false, 3],
  ])('decides %s at the bound by the pooled percentile, and says that it was close', (pattern, passed, latency) => {
    const reason = expect.stringMatching(/a close call\. 100 requests \(latency_check\.max_requests\)/);
    expect(run(pattern)).toMatchObject({ passed, close: true, sent: 100, pooled: { requests: 95, latency }, reason });
  });

  it('takes about 100 rounds at most', () => {
    expect(run('..S..S..S.', { requests: 1, max_requests: 10_000 })).toMatchObject({ sent: 10_000, rounds: 100 });
  });

  it('counts a failed request as slower than any other', () => {
    const [failed, slow] = ['x', 'S'].map((sixth) => run(`.....${sixth}`.padEnd(100, '.')));
    const reason = expect.stringMatching(/1 failed \(HTTP 500\)/);
    expect(failed).toMatchObject({ passed: true, sent: slow!.sent, reason });
    expect(run('..x', { rounds: 100 })).toMatchObject({ passed: false, close: true, pooled: { latency: null } });
  });

  it('fails a model that keeps failing requests, though it would pass if they were only slow', () => {
    expect(run('S.........').passed).toBe(true);
    expect(run('x.........')).toMatchObject({
      passed: false,
      reason: expect.stringMatching(/^3 of 26 requests after the warm-up failed, which ends.*HTTP 500$/),
    });
    expect(run('x.........', { requests: 50 }).passed).toBe(false);
  });

  it.each([99, 100])('decides p%d, which 100 requests cannot show, as a close call', (percentile) => {
    expect(run('.', { percentile })).toMatchObject({ passed: true, close: true, sent: 100 });
    expect(run('S', { percentile })).toMatchObject({ passed: false, sent: 15 });
  });
});

it("keeps the original's rule for an operator who names it", () => {
  expect(run('.', { rule: 'best_round' })).toMatchObject({ passed: true, sent: 5 });
  expect(run('SSSSSSSSSS.....', { rule: 'Best_Round' })).toMatchObject({ passed: true, sent: 15 });
  expect(run('S', { rule: 'best_round' })).toMatchObject({ passed: false, sent: 15 });
});

it("gives a submission of 0.1.0 today's rule and quality check, and leaves it its own limit", () => {
  const kept = { latency_check: { limit: 2, max_requests: 300 }, quality_check: { enabled: false } };
  expect(upgradedGate(kept, settingsFile.parse({}))).toMatchObject({
    latency_check: { rule: 'evidence', limit: 2, confidence: 0.95, max_requests: 100 },
    quality_check: { enabled: 'auto' },
  });
  const asBefore = settingsFile.parse({ latency_check: { rule: 'best_round' }, quality_check: 'off' });
  expect(upgradedGate(kept, asBefore)).toMatchObject({
    latency_check: { rule: 'best_round' },
    quality_check: { enabled: false },
  });
  const recent = settingsFile.parse({});
  expect(upgradedGate(recent, asBefore)).toBe(recent);
});

describe('latency_check.confidence', () => {
  it('is a share or a percentage', () => {
    const written = [0.95, '0.95', '95%', ' 95 % ', 95, '99.9%'];
    expect(written.map((confidence) => ruleOf({ confidence }).confidence)).toEqual([
      0.95, 0.95, 0.95, 0.95, 0.95, 0.999,
    ]);
  });

  it.each([0, 0.05, 0.5, 1, 100, '100%', '0.95%', -0.95, 'high', '', true])('cannot be %j', (confidence) => {
    expect(() => ruleOf({ confidence })).toThrow(/latency_check\.confidence.*such as 0\.95 or 95%/);
  });

  it.each([
    [{ rule: 'best' }, /latency_check\.rule.*best_round/],
    [{ max_requests: 10_001 }, /latency_check\.max_requests.*at most 10000/],
    [{ max_request: 50 }, /Did you mean max_requests\?/],
  ])('is refused with %j', (settings, message) => {
    expect(() => ruleOf({ confidence: 0.95, ...settings })).toThrow(message);
  });
});
