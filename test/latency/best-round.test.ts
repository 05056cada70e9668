import { describe, expect, it } from 'vitest';
import { summarizeRound } from '../../domain/latency/rounds.js';
import { judgeCheck } from '../../domain/latency/rules.js';

describe('a latency verdict', () => {
  const gate = { rule: 'best_round', percentile: 70, limit: 3.5, rounds: 1 };

  it('fails a fast round with one failed request', () => {
    expect(judgeCheck([], summarizeRound([0.1, 0.1], ['refused'], 70), gate)).toEqual({
      passed: false,
      reason: '1 of 3 requests failed in round 1 of 1: refused',
    });
  });

  it('passes at the limit, and shows enough digits just over it', () => {
    expect(judgeCheck([], summarizeRound([3.5], [], 70), gate).passed).toBe(true);
    expect(judgeCheck([], summarizeRound([3.5002], [], 70), gate).reason).toMatch(
      /3\.5002 s .* over the limit of 3\.5 s/,
    );
  });
});
