import type { Comparison, Earlier } from './comparison.js';
import { DAY, MINUTE } from '../file/time.js';
import { basisOf, BY_ID, BY_TIME } from './battle-file.js';
import { KeySet } from './key-set.js';
import { ROW } from '../outcomes.js';
import { RowIndex, rowsWhere, type Dated } from './row-index.js';

/** The times, from one and before another, that a file of the span `own` may give for `time` in a file of `span`. */
export function spellingsOf(time: number, span: number, own: number): [from: number, to: number] {
  // Minutes and days are cut off, and what is finer may be rounded too.
  const rounding = Math.max(span < MINUTE ? span : 0, own < MINUTE ? own : 0) / 2;
  const hair = 0.002;
  return span >= own ? [time - rounding - hair, time + span - hair] : [time - own + hair, time + rounding + hair];
}

/** Finds the rows that `imports` have by key and time. `keyed` is the file, with keys of the kind that those have. */
export function matchKeys(comparison: Comparison, keyed: Dated, imports: Earlier[]): void {
  if (imports.length === 0) return;
  const { file, known, ambiguities } = comparison;
  const unknown = (): Uint32Array => rowsWhere(known.length, (row) => !known[row] && keyed.rows[row * ROW + 3] !== 0);
  const results = new RowIndex(keyed, unknown(), (row) => comparison.resultOf(row));
  const keys = new KeySet();
  for (const row of results.order) keys.add(keyed.rows[row * ROW + 3]!, keyed.rows[row * ROW + 4]!);

  function find(index: RowIndex, { rows, times, origin }: Earlier, row: number, kind: number): number | undefined {
    const high = rows[row * ROW + 3]!;
    const low = rows[row * ROW + 4]!;
    const time = times[row]!;
    if (!time) return index.find(high, low, kind, 0, Infinity);
    return (
      index.find(high, low, kind, ...spellingsOf(time, origin!.span, file.form.span)) ??
      index.find(high, low, kind, 0, 1)
    );
  }

  const unmatched = imports.map((earlier) => {
    const { rows, times, origin } = earlier;
    const matches: number[] = [];
    // In the order of time, so that none takes the only row that a later one could be.
    const missing = rowsWhere(times.length, (row) => keys.has(rows[row * ROW + 3]!, rows[row * ROW + 4]!))
      .sort((one, other) => times[one]! - times[other]! || one - other)
      .filter((theirs) => {
        const place = find(results, earlier, theirs, comparison.resultOf(theirs, earlier));
        if (place === undefined) return true;
        matches.push(results.take(place));
        comparison.match(matches.at(-1)!, earlier, theirs);
        return false;
      });
    if (origin && Math.max(origin.span, file.form.span) === DAY) flagSameDay(comparison, earlier, matches);
    return { earlier, missing };
  });
  if (unmatched.every(({ missing }) => missing.length === 0)) return;

  // An earlier row that the file lacks, while it has a new one in that row's place.
  const pairs = new RowIndex(keyed, unknown(), (row) => comparison.pairOf(row));
  const places = new RowIndex(keyed, unknown(), () => 0);
  for (const { earlier, missing } of unmatched) {
    for (const theirs of missing) {
      const hasId = !earlier.origin || basisOf(earlier.rows, theirs) === BY_ID;
      const rival = hasId ? find(pairs, earlier, theirs, comparison.pairOf(theirs, earlier)) : undefined;
      if (rival !== undefined) {
        const cause = 'has a battle with this id, these models and another winner';
        ambiguities.push({ earlier, row: pairs.order[rival]!, cause, isConflict: true });
        break;
      }
      const place = comparison.found.has(earlier) ? find(places, earlier, theirs, 0) : undefined;
      if (place === undefined || ambiguities.at(-1)?.earlier === earlier) continue;
      const differs = hasId ? 'other models for this id' : 'another winner for this question or time';
      ambiguities.push({ earlier, row: places.order[place]!, cause: `has some of the file's rows, but ${differs}` });
    }
  }
}

/** A date alone does not tell the morning's battles from the afternoon's. */
function flagSameDay({ file, ambiguities }: Comparison, earlier: Earlier, matches: number[]): void {
  const { rows, times } = file;
  const [first] = matches;
  if (first === undefined) return;
  const dayOf = (row: number): number => Math.floor(times[row]! / DAY);
  const isCopy = matches.length === times.length && matches.length === earlier.times.length;
  if (isCopy || matches.some((row) => basisOf(rows, row) !== BY_TIME || dayOf(row) !== dayOf(first))) return;
  ambiguities.push({
    earlier,
    row: first,
    cause: 'has battles of this day that ended alike, and no id tells them apart',
  });
}
