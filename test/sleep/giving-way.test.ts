import { expect, it } from 'vitest';
import { grantSlots } from '../../domain/capacity/queue.js';
import { GivingWay } from '../../domain/sleep/giving-way.js';

const NOW = 1e9;
const limits = { memory: 10 };
const claim = (submission_id: string, memory: number, purpose = 'deployment', granted_at = 'then') => ({
  submission_id,
  developer_uid: 'me',
  stage: 'deploy',
  purpose,
  needs: { memory },
  number: 1,
  requested_at: new Date(NOW).toISOString(),
  granted_at,
});

/** Each model is its memory, the seconds since its last request, and what else is so. */
function outcomeOf(
  models: Record<string, [number, number, object?]>,
  memory: number,
  purpose: string,
  when_short = true,
) {
  const entries = Object.entries(models);
  const awake = entries.map(([id, [, idle, more]]) => ({
    id,
    keptBy: [],
    measuredBy: [],
    since: 0,
    lastUsed: NOW - idle * 1000,
    ...more,
  }));
  const givingWay = new GivingWay(awake, { when_short, spare: 60 }, NOW);
  const granted = entries.map(([id, [size]]) => claim(id, size));
  const waiting = claim('new', memory, purpose, null);
  const [[, { outcome }]] = grantSlots(
    { claims: [...granted, waiting], turns: new Map(), promotedBefore: 0 },
    limits,
    givingWay.yields,
  );
  return [
    outcome,
    ...givingWay
      .choose([waiting], granted, limits)
      .map(([{ id }]) => id)
      .sort(),
  ].join(' ');
}

const kept = { keptBy: ['the alias live'] };

it.each([
  ['the least recently used', { a: [3, 5], b: [3, 9], c: [3, 7] }, 3, 'wake', 'waiting b'],
  ['as many as it takes', { a: [3, 5], b: [3, 9], c: [3, 7] }, 6, 'wake', 'waiting b c'],
  ['no small one in vain', { small: [1, 99], large: [8, 9] }, 5, 'wake', 'waiting large'],
  ['none while one is leaving', { a: [5, 5, { isLeaving: true }], b: [5, 9] }, 5, 'wake', 'waiting'],
  ['none that is in use', { a: [5, 5], b: [5, 9, kept] }, 5, 'wake', 'waiting a'],
  ['none that has only just woken', { a: [9, 5, { since: NOW - 10 }] }, 5, 'wake', 'waiting'],
  ['none that is being measured', { a: [9, 99, { isOccupied: true }] }, 5, 'wake', 'waiting'],
  [
    'none that waits for it, as its scorer',
    { a: [9, 99, { isOccupied: true, measuredBy: ['new'] }] },
    5,
    'wake',
    'refused',
  ],
  ['none if that would not do', { a: [2, 5], b: [8, 9, kept] }, 5, 'wake', 'refused'],
  ['no busy one for a submission', { a: [5, 5], b: [5, 9] }, 5, 'deployment', 'waiting'],
  ['an idle one for a submission', { a: [5, 5], b: [5, 99] }, 5, 'deployment', 'waiting b'],
  ['an idle one for a judge', { a: [5, 99, { isOccupied: true }], b: [5, 99] }, 5, 'measurement', 'waiting b'],
  ['no busy one for a judge', { a: [5, 99, { isOccupied: true }], b: [5, 5] }, 5, 'measurement', 'refused'],
])('puts to sleep %s', (_, models, memory, purpose, expected) => {
  expect(outcomeOf(models, memory, purpose)).toBe(expected);
});

it('puts none to sleep if it is switched off', () => {
  expect(['deployment', 'wake'].map((purpose) => outcomeOf({ a: [9, 99] }, 5, purpose, false))).toEqual([
    'waiting',
    'refused',
  ]);
});
