import type { Comparison, Earlier } from './comparison.js';
import { MINUTE } from '../file/time.js';
import { EarlierFile } from './layout.js';
import { spellingsOf } from './match-keys.js';
import { ROW } from '../outcomes.js';
import { chanceBitsOfTotals, Sequence, type ChanceBits, type SharedStretch } from './stretches.js';

/** So many bits of luck are no accident. */
const CERTAIN = 64;
/** So many rows are no small batch, however dull. */
const LARGE = 1000;
const ZONE_STEP = 15 * MINUTE;
const WIDEST_ZONE = 14 * 60 * MINUTE;

/** `alike` may be chance. `edited` is none, but the two then go on differently. `sorted` is in another order. */
export type Resemblance = 'same' | 'alike' | 'edited' | 'sorted';

/** The file's rows, but for repeats of an id. */
export interface OwnRows {
  rows: Uint32Array;
  results: Sequence;
  bitsOf: ChanceBits;
}

export interface Likeness extends SharedStretch {
  verdict: Resemblance;
  file: EarlierFile;
}

/**
 * The longest stretch with unmatched rows in which the file is like an earlier one. `suspect` is the least luck that
 * is worth asking about.
 */
export function likenessOf(
  comparison: Comparison,
  own: OwnRows,
  earlier: Earlier,
  suspect: number,
): Likeness | undefined {
  const file = new EarlierFile(comparison, earlier);
  const theirs = new Sequence(file.results);
  const ownCount = own.rows.length;
  const theirCount = file.results.length;
  const mayBeSame = (at: number, theirAt: number): boolean =>
    !areDifferent(comparison, own.rows[at]!, file.keeperOf(theirAt), file.rowAt(theirAt));
  const isOpen = (at: number): boolean => comparison.known[own.rows[at] ?? -1] === 0;

  function weigh({ own: start, theirs: theirStart, length, echo }: SharedStretch): Resemblance | undefined {
    const canMatch = (_: number, at: number): boolean =>
      isOpen(start + at) && comparison.isFree(file.keeperOf(theirStart + at), file.rowAt(theirStart + at));
    if (!mayBeSame(start, theirStart) || !mayBeSame(start + length - 1, theirStart + length - 1)) return undefined;
    if (!own.rows.subarray(start, start + length).some(canMatch)) return undefined;
    const end = start + length;
    const bits = own.bitsOf(start, length);
    const endsOwn = end === ownCount;
    const endsTheirs = theirStart + length === theirCount;
    if (!endsOwn && !endsTheirs) return own.bitsOf(start, length - echo) >= CERTAIN ? 'edited' : undefined;
    const isCopy = length === ownCount && length === theirCount;
    if ((bits >= CERTAIN && echo <= length / 4) || (isCopy && length >= LARGE)) return 'same';
    // Files that were joined end to end have edges within.
    const isAtEdge = length === theirCount ? !isOpen(start - 1) || !isOpen(end) : theirStart === 0 || endsTheirs;
    const isWhole = length === ownCount || length === theirCount;
    const places = isAtEdge ? 1 : Math.max(ownCount, theirCount);
    if (bits < CERTAIN && hasOtherKey(comparison, own.rows[start]!, file.keeperOf(theirStart))) return undefined;
    return isCopy || (isWhole && isAtEdge && length > 1) || bits >= suspect + Math.log2(places) ? 'alike' : undefined;
  }

  const [best] = [
    ...own.results.startsIn(theirs),
    ...theirs.startsIn(own.results).map((each) => ({ ...each, own: each.theirs, theirs: each.own })),
  ]
    .flatMap((stretch) => {
      const verdict = weigh(stretch);
      return verdict ? { ...stretch, verdict, file } : [];
    })
    .sort((one, other) => other.length - one.length);
  const isSorted =
    best?.verdict !== 'same' &&
    best?.length !== ownCount &&
    !comparison.found.has(earlier) &&
    chanceBitsOfTotals(own.results.values, file.results) >= suspect &&
    file.results.some((result, at) => result === own.results.values[0] && mayBeSame(0, at));
  return isSorted ? { own: 0, theirs: 0, length: ownCount, echo: 0, verdict: 'sorted', file } : best;
}

/** Against an import by 0.1.0, whose keys may be made of columns that this file lacks. So it is only a hint. */
function hasOtherKey({ file }: Comparison, row: number, { origin, rows }: Earlier): boolean {
  // It gave all the rows that had no identity the same first half of a key.
  return !origin && file.rows[row * ROW + 3] !== 0 && !file.times[row] && rows[3] !== rows[ROW + 3];
}

/** Whether keys or times show that two rows with one result are two battles. */
function areDifferent({ file }: Comparison, row: number, earlier: Earlier, theirs: number): boolean {
  const { origin } = earlier;
  // Whatever `--dates` made of its times.
  if (origin?.digest === file.digest) return false;
  const key = file.rows[row * ROW + 3]!;
  const theirKey = earlier.rows[theirs * ROW + 3]!;
  const time = file.times[row]!;
  const theirTime = earlier.times[theirs]!;
  if (time > Date.parse(earlier.time) + WIDEST_ZONE && !theirTime) return true;
  if (!origin) return false;
  if (origin.columns === file.form.columns && key && theirKey && key !== theirKey) return true;
  if (!time || !theirTime) return false;
  // A time with no zone may be the local one.
  const [from, to] = spellingsOf(theirTime, origin.span, file.form.span);
  const shift = origin.isZoned && file.form.isZoned ? 0 : Math.floor((time - from) / ZONE_STEP) * ZONE_STEP;
  const isWithin = (moved: number): boolean => moved >= from && moved < to;
  return !isWithin(time) && !(Math.abs(shift) <= WIDEST_ZONE && isWithin(time - shift));
}
