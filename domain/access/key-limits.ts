import { z } from 'zod';
import { duration } from '../parsing/fields.js';

export interface Rate {
  requests: number;
  seconds: number;
}

const PERIODS = { s: 1, min: 60, h: 3600, d: 86_400 };
const SPELLINGS: [RegExp, number][] = [
  [/^s(ec(ond)?)?$/, PERIODS.s],
  [/^m(in(ute)?)?$/, PERIODS.min],
  [/^h(r|our)?$/, PERIODS.h],
  [/^d(ay)?$/, PERIODS.d],
];
const DAY_MS = 86_400_000;

/** A bare number is refused, since some would mean a second and some a minute. */
export const rate = z.string('must be a rate, such as 60/min').transform((text, context): Rate => {
  const [, count, unit = ''] = /^(\d{1,9}) *(?:\/|per) *([a-z]+)$/.exec(text.trim().toLowerCase()) ?? [];
  const seconds = SPELLINGS.find(([spelling]) => spelling.test(unit))?.[1];
  if (seconds && Number(count) > 0) return { requests: Number(count), seconds };
  context.addIssue({ code: 'custom', message: 'must be requests for each s, min, h or d, such as 60/min' });
  return z.NEVER;
});

export function rateText({ requests, seconds }: Rate): string {
  return `${requests}/${Object.entries(PERIODS).find(([, length]) => length === seconds)![0]}`;
}

/** Epoch milliseconds. A date begins in UTC, and a span goes from now in `direction`. NaN for anything else. */
export function timeOf(given: string, direction: 1 | -1): number {
  const text = given.trim().toUpperCase();
  if (z.iso.date().safeParse(text).success || z.iso.datetime({ offset: true }).safeParse(text).success)
    return Date.parse(text);
  const seconds = /[A-Z]$/.test(text) ? duration.safeParse(text).data : undefined;
  return Date.now() + direction * 1000 * (seconds ?? NaN);
}

export const TIME_HELP =
  'must be a date such as 2027-01-31, a time such as 2027-01-31T12:00:00Z, or a span such as 30d';

export const expiry = z.string(TIME_HELP).transform((text, context): string => {
  const time = timeOf(text, 1) + (z.iso.date().safeParse(text.trim()).success ? DAY_MS - 1 : 0);
  if (time > Date.now()) return new Date(time).toISOString();
  context.addIssue({
    code: 'custom',
    message: Number.isNaN(time) ? TIME_HELP : 'has passed. Revoke the key to end it now',
  });
  return z.NEVER;
});
