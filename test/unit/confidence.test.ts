import { describe, expect, it } from 'vitest';
import { judgeCheck, mostRounds, planRound, summarizeRound } from '../../domain/latency.js';
import type { LatencyRound } from '../../domain/record.js';
import { fewestToPass, sideShown, type Question } from '../../domain/sequential-test.js';
import { settingsFile } from '../../domain/settings.js';
import { validate } from '../../domain/validate.js';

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

const exactly = (share: number, cap: number, question: Question) =>
  chances(share, cap, (counts) => sideShown(counts, question));

/** Runs a check on a repeating pattern: `.` is fast, `=` at the limit, `S` slow, and `x` fails. */
function run(pattern: string, settings: object = {}) {
  const rule = ruleOf({ limit: 2, confidence: 0.95, ...settings });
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
    if (verdict.passed !== null) return { ...verdict, sent, rounds: rounds.length, most: mostRounds(rule) };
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

  it('settles most models that are ten points from the limit in 300 requests', () => {
    const question = { percentile: 70, confidence: 0.95 };
    expect(exactly(0.8, 300, question).within).toBeGreaterThan(0.89);
    expect(exactly(0.6, 300, question).over).toBeGreaterThan(0.75);
  });

  it.each([
    [70, 9, 10, 3],
    [90, 29, 34, 2],
    [95, 59, 70, 2],
    [99, 299, 355, 1],
  ])(
    'at p%d, where no test passes in under %d requests, passes in %d and fails in %d',
    (percentile, least, pass, fail) => {
      expect(Math.ceil(Math.log(0.05) / Math.log(percentile / 100))).toBe(least);
      expect(fewestToPass({ percentile, confidence: 0.95 }, 1000)).toBe(pass);
      expect(run('.', { percentile, max_requests: pass })).toMatchObject({ passed: true, sent: pass });
      expect(run('S', { percentile, max_requests: pass })).toMatchObject({ passed: false, sent: fail });
    },
  );

  it('still decides at counts whose likelihoods overflow', () => {
    const question = { percentile: 70, confidence: 0.95 };
    const sides = [9000, 7000, 1000].map((within) => sideShown({ within, over: 10_000 - within }, question));
    expect(sides).toEqual(['within', null, 'over']);
  });
});

describe('a check with a confidence', () => {
  it('names the figure, the counts, the limit, the confidence and their settings', () => {
    expect(run('.').reason).toBe(
      'p70 latency was 1 s, with 10 of 10 requests within the limit of 2 s (latency_check.limit): ' +
        'shown within it with 95% confidence (latency_check.confidence)',
    );
    expect(run('S').reason).toMatch(/^p70 latency was 3 s, with 0 of 3 requests .*: shown over it with 95%/);
  });

  it('takes a request exactly at the limit as within it', () => expect(run('=').passed).toBe(true));

  it('fails closed at exactly the cap, and says what to change', () => {
    expect(run('..S..S..S.', { max_requests: 42 })).toEqual({
      passed: false,
      sent: 42,
      rounds: 9,
      most: 9,
      reason: expect.stringMatching(/30 of 42 .* could not be shown within or over .* latency_check\.max_requests/),
    });
  });

  it('takes at most 100 rounds', () => {
    expect(run('..S..S..S.', { requests: 1, max_requests: 10_000 })).toMatchObject({ sent: 10_000, rounds: 100 });
  });

  it('counts a failed request as over the limit', () => {
    const [failed, slow] = ['x', 'S'].map((first) => run(first.padEnd(99, '.')));
    expect(failed).toMatchObject({
      passed: true,
      sent: slow!.sent,
      reason: expect.stringMatching(/1 failed \(HTTP 500\)/),
    });
    expect(run('x')).toMatchObject({ passed: false, sent: 3, reason: expect.stringMatching(/not measured.*HTTP 500/) });
  });

  it('fails a model that keeps failing requests, though it would pass if they were only slow', () => {
    expect(run('.........S').passed).toBe(true);
    expect(run('x.........')).toMatchObject({
      passed: false,
      reason: '3 of 21 requests failed, in 3 of 5 rounds, which ends the check (latency_check.rounds): HTTP 500',
    });
  });

  it('is not what runs without the setting', () => {
    expect(run('.', { confidence: undefined })).toMatchObject({ passed: true, sent: 5, most: 3 });
    expect(run('S', { confidence: undefined, max_requests: 1 })).toMatchObject({ passed: false, sent: 15 });
  });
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
    [{ percentile: 100 }, /latency_check\.percentile.*below 100 with latency_check\.confidence/],
    [{ max_requests: 9 }, /latency_check\.max_requests.*is 9, but no model can pass in fewer than 10/],
    [{ percentile: 99 }, /latency_check\.max_requests.*is 300, .* 355.*latency_check\.percentile/],
    [{ percentile: 99.99 }, /latency_check\.confidence.*more than the 10000 requests/],
    [{ max_requests: 10_001 }, /latency_check\.max_requests.*at most 10000/],
    [{ max_request: 50 }, /Did you mean max_requests\?/],
  ])('is refused with %j', (settings, message) => {
    expect(() => ruleOf({ confidence: 0.95, ...settings })).toThrow(message);
  });
});
