import { expect, it } from 'vitest';
import { parseTime } from '../../domain/arena/file/time.js';

it.each([
  ['2026/01/31 3:05:00 PM GMT+1', true],
  ['2026-01-31 14:05:00 +0000 UTC', true],
  ['Sat Jan 31 2026 09:05:00 GMT-0500 (Eastern Standard Time)', true],
  ['Sat Jan 31 14:05:00 UTC 2026', true],
  ['Sat Jan 31 14:05:00 2026', false],
  ['2026/01/31 2:05:00 PM EST', false],
  ['20260131_140500', false],
  ['202601311405', false],
])('a battle is dated by %s', (text, isZoned) => {
  expect(parseTime(text)).toMatchObject({ readings: { 'day-first': Date.UTC(2026, 0, 31, 14, 5) }, isZoned });
});
