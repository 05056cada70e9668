// The scorers that only compare a reply with what was expected. Each gives a score from 0 to 1.
import { isDeepStrictEqual } from 'node:util';
import { isJsonObject, parseJson } from '../parsing/json.js';
import type { Call } from './example.js';

const NUMBER = /(?<![\p{L}\d.])[-−]?[$€£]?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+|(?=\.\d))(?:\.\d+)?(?:e[-+]?\d+)?/giu;
/** These marks may carry meaning, as in -x, .5, A-, 5% and C#. */
const OPENING = /^(?:(?!-\S|\.\d)[\p{P}\s`])+/u;
const CLOSING = /[\p{P}\s`]/u;
const words = new Intl.Segmenter('en', { granularity: 'word' });

/** Without letter case, runs of blanks, or the punctuation round it. */
export function normalized(text: string): string {
  const plain = text.normalize('NFKC').toLowerCase().replace(/\s+/g, ' ').trim();
  let end = plain.length;
  while (end > 0 && !'#%-'.includes(plain[end - 1]!) && CLOSING.test(plain[end - 1]!)) end--;
  return plain.slice(0, end).replace(OPENING, '') || plain;
}

/** As whole words, so that `bug` is not in `debug`. */
export function contains(reply: string, expected: string): boolean {
  const spaced = (text: string): string =>
    ` ${segmentsOf(text)
      .map(({ segment }) => segment)
      .filter((each) => each !== ' ')
      .join(' ')} `;
  return spaced(reply).includes(spaced(expected));
}

/** The harmonic mean of the shares of each text's words that the other has. */
export function tokenF1(reply: string, expected: string): number {
  const wordsOf = (text: string): string[] =>
    segmentsOf(text).flatMap(({ segment, isWordLike }) => (isWordLike ? segment : []));
  const said = wordsOf(reply);
  const wanted = wordsOf(expected);
  if (wanted.length === 0) return Number(normalized(reply) === normalized(expected));
  const left = new Map<string, number>();
  for (const word of wanted) left.set(word, (left.get(word) ?? 0) + 1);
  let shared = 0;
  for (const word of said) {
    if (!left.get(word)) continue;
    left.set(word, left.get(word)! - 1);
    shared++;
  }
  return (2 * shared) / (said.length + wanted.length);
}

export function isNumber(text: string): boolean {
  return text.trim().match(NUMBER)?.[0] === text.trim();
}

/** By the last number of each, so that a reply may show its working. */
export function isSameNumber(reply: string, expected: string, tolerance = 0): boolean {
  const lastIn = (text: string): number =>
    Number(
      text
        .match(NUMBER)
        ?.at(-1)
        ?.replace('−', '-')
        .replace(/[,$€£]/g, ''),
    );
  const wanted = lastIn(expected);
  return Math.abs(lastIn(reply) - wanted) <= tolerance + 4 * Number.EPSILON * Math.abs(wanted);
}

/** In those fields, which may be paths such as `address.city`, or else as a whole. */
export function isSameJson(reply: string, expected: string, fields?: string[]): boolean {
  const said = parseJson(reply);
  const wanted = parseJson(expected);
  const at = (json: unknown, path: string): unknown =>
    path
      .split('.')
      .reduce(
        (within, key) =>
          isJsonObject(within) || Array.isArray(within) ? (within as Record<string, unknown>)[key] : undefined,
        json,
      );
  if (said === undefined) return false;
  if (!fields) return isDeepStrictEqual(said, wanted);
  // A field that no answer has, as when it is misspelt, must not make every reply right.
  return (
    fields.some((path) => at(wanted, path) !== undefined) &&
    fields.every((path) => isDeepStrictEqual(at(said, path), at(wanted, path)))
  );
}

/** In any order. Where no call is expected, none may be made. */
export function areSameCalls(made: Call[] = [], expected: Call[] = []): boolean {
  const left = [...expected];
  const take = (call: Call): boolean => {
    const at = left.findIndex((each) => isDeepStrictEqual(each, call));
    return at >= 0 && left.splice(at, 1).length > 0;
  };
  return made.length === expected.length && made.every(take);
}

function segmentsOf(text: string): Intl.SegmentData[] {
  return [...words.segment(normalized(text))];
}
