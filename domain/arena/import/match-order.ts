import type { Comparison, Earlier } from './comparison.js';
import { NO_KEY } from './battle-file.js';
import { likenessOf, type Likeness, type Resemblance } from './likeness.js';
import { rowsWhere } from './row-index.js';
import { chanceBitsOf, Sequence } from './stretches.js';

/** Bits of luck from which a likeness to any of the imports is asked about, and once the file's place is known. */
const SUSPECT = 6;
const SUSPECT_IF_PLACED = 20;
const CONFLICTS: Partial<Record<Resemblance, string>> = { edited: 'then differs', sorted: 'in another order' };

/** Finds rows that no key could, by the order of their models and winners. */
export function matchOrder(comparison: Comparison, imports: Earlier[]): void {
  const { file, known, found, ambiguities } = comparison;
  const open = new Set(imports.filter((earlier) => !keysSettle(comparison, earlier)));
  if (open.size === 0 || !known.includes(0)) return;
  const choices = Math.log2(open.size);
  const rows = rowsWhere(known.length, (row) => !file.repeats[row]);
  const results = new Float64Array(rows.length).map((_, at) => comparison.resultOf(rows[at]!));
  const own = { rows, results: new Sequence(results), bitsOf: chanceBitsOf(results) };

  function take(earlier: Earlier, likeness: Likeness): void {
    for (let at = 0; at < likeness.length; at++) {
      const row = rows[likeness.own + at]!;
      const owner = likeness.file.keeperOf(likeness.theirs + at);
      const theirs = likeness.file.rowAt(likeness.theirs + at);
      if (!known[row] && comparison.isFree(owner, theirs)) comparison.match(row, owner, theirs);
    }
    open.delete(earlier);
  }

  // What is certain comes first, and then the longest, since each may leave nothing to ask about the others.
  for (let before = Infinity; open.size < before && known.includes(0);) {
    before = open.size;
    let longest: [Earlier, Likeness] | undefined;
    for (const earlier of open) {
      if (found.get(earlier)?.count === earlier.times.length) continue;
      const suspect = choices + (found.size > 0 ? SUSPECT_IF_PLACED : SUSPECT);
      const likeness = likenessOf(comparison, own, earlier, suspect);
      if (likeness?.verdict === 'same') take(earlier, likeness);
      else if (likeness && likeness.length > (longest?.[1].length ?? 0)) longest = [earlier, likeness];
    }
    if (!longest || open.size < before) continue;
    const [earlier, { verdict, own: start, length }] = longest;
    const alike = `has the same models and winners as from here to ${file.unit} ${file.lines[rows[start + length - 1]!]}`;
    const cause = `${alike}, ${CONFLICTS[verdict] ?? 'and no id or time tells them apart'}`;
    ambiguities.push({ earlier, row: rows[start]!, cause, isConflict: verdict in CONFLICTS });
    take(...longest);
  }
}

/** Both tell all their rows apart, and in the same way. */
function keysSettle({ file: { form, digest } }: Comparison, { origin }: Earlier): boolean {
  if (origin?.digest === digest) return false;
  return origin?.columns === form.columns && !form.columns.includes(NO_KEY) && form.isZoned && origin.isZoned;
}
