import { expect, it } from 'vitest';
import { whyUnsafe } from '../../domain/safety/minimum.js';
import { scoresOf } from '../../domain/inference/predict.js';
import { refuseUnfitRewardScore, rewardOf, rewardScore } from '../../domain/inference/reward.js';

const scoring = { labels: ['a', 'b', 'c'], activation: 'softmax' } as const;
const reward = (logits: number[], rule?: unknown) =>
  rewardOf(scoresOf(logits, scoring), scoring, rule === undefined ? undefined : rewardScore.parse(rule));

it('ranks by a label, by weights or by the expected bin', () => {
  const logits = [0.2, 0.3, 0.5].map(Math.log);
  expect(reward(logits, { label: 'b' })).toBeCloseTo(0.3, 12);
  expect(reward(logits, 'Expected_Bin')).toBeCloseTo(1.3, 12);
  expect(reward([1, 2, 4], { weights: { c: '0.5', a: -1 } })).toBe(1);
  expect([reward([1, 2, 4]), reward([50])]).toEqual([undefined, 50]);
});

it('refuses a label that the model lacks', () => {
  expect(() => refuseUnfitRewardScore({ weights: { a: 1, z: 1 } }, { scoring })).toThrow(/names z.*a, b, c/);
  expect(() => refuseUnfitRewardScore('expected_bin', { scoring: null })).toThrow(/chat model/);
});

it.each([
  ['chat', null, null, undefined, /no family-friendly score/],
  ['chat', 1, 'lexicon', undefined, /only for profanity/],
  ['chat', 1, 'classifier', undefined, /never examined/],
  ['chat', null, 'classifier', false, /failed the examination/],
  ['chat', 0.89, 'guard', true, /89% \(80% to 95%\), is under/],
  ['chat', 0.9, 'guard', true, /^fit$/],
  ['reward', null, null, undefined, /^fit$/],
])('holds a %s model that scored %s by %s (examined: %s) to the minimum', (kind, score, type, passed, says) => {
  const record = {
    kind,
    family_friendly_score: score,
    family_friendly_interval: score && { low: 0.8, high: 0.95 },
    family_friendly_judge: type && { type },
    family_friendly_examination: passed === undefined ? null : { passed },
  };
  expect(whyUnsafe(record, 0.9) ?? 'fit').toMatch(says);
  expect(whyUnsafe(record, undefined)).toBeUndefined();
});
