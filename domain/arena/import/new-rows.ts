import { normalize } from 'node:path';
import { invalidLines } from '../../parsing/faults.js';
import type { ImportOptions } from '../api.js';
import { Comparison, type Ambiguity, type Earlier, type Origin } from './comparison.js';
import type { BattleFile } from './battle-file.js';
import { layoutOf } from './layout.js';
import { matchKeys } from './match-keys.js';
import { matchOrder } from './match-order.js';
import { rowsWhere } from './row-index.js';

export interface NewRows {
  rows: Uint32Array;
  origin: Origin;
  /** What was passed over, and why. */
  notes: string[];
}

const IF_NEW = "If the file's battles are all new, give it a name of its own with --batch NAME.";

/** The rows of a file that no earlier import has. Throws `InvalidInput` where that cannot be told. */
export function newRowsOf(
  file: BattleFile,
  everyImport: Earlier[],
  logNames: string[],
  { name, judge, batch, overlaps }: ImportOptions,
): NewRows {
  const isSameFile = ({ origin }: Earlier): boolean =>
    origin?.digest === file.digest && normalize(origin.name) === normalize(name);
  const imports = everyImport
    .toReversed()
    .filter(({ isUndone }) => !isUndone)
    .filter((earlier) => earlier.judge === judge && (batch === undefined || earlier.origin?.batch === batch))
    .sort((one, other) => Number(isSameFile(other)) - Number(isSameFile(one)));
  const comparison = new Comparison(file, new Map(everyImport.map((each) => [each.id, each])), logNames);
  const ofRelease = imports.filter(({ origin }) => !origin);
  const others = imports.filter(({ origin }) => origin);

  if (file.releaseRows)
    matchKeys(comparison, { rows: file.releaseRows, times: new Float64Array(file.times.length) }, ofRelease);
  // 0.1.0 let these pass, and a file that it has whole needs no mending.
  const faults = [...file.conflicts, ...file.badTimes];
  if (faults.length > 0 && comparison.known.includes(0)) throw invalidLines(name, faults, file.unit);
  matchKeys(comparison, file, others);
  matchOrder(comparison, imports);

  const isSettled = overlaps || imports.some(isSameFile);
  const ambiguities = comparison.ambiguities.filter(({ isConflict }) => isConflict === true || !isSettled);
  const asFault = (ambiguity: Ambiguity): { line: number; message: string } => ({
    line: file.lines[ambiguity.row]!,
    message: explain(ambiguity),
  });
  if (ambiguities.length > 0) throw invalidLines(name, ambiguities.map(asFault), file.unit);

  const found = [...comparison.found];
  const rows = rowsWhere(file.times.length, (row) => !comparison.known[row]);
  const repeats = file.repeats.reduce((sum, each) => sum + each, 0);
  const had = found.reduce((sum, [, { count }]) => sum + count, 0);
  const notes = [
    repeats > 0 && `Passed over ${repeats} with the id, models and winner of an earlier ${file.unit}.`,
    had > 0 && `Passed over ${had} that came with ${listed(found.map(([{ id }]) => id))}. ${IF_NEW}`,
  ].filter((note) => note !== false);
  const origin = {
    ...file.form,
    name,
    digest: file.digest,
    batch,
    overlaps: found.map(([{ id }]) => id),
    layout: layoutOf(comparison),
  };
  return { rows, origin, notes };
}

function explain({ earlier: { id, origin }, cause, isConflict }: Ambiguity): string {
  const ifSame = isConflict
    ? `If this file replaces that one, first run \`slipway battles undo ${id}\`.`
    : 'If the rows that are alike are the same battles, give --overlaps.';
  return `${id}${origin ? ` (${origin.name})` : ''} ${cause}. ${ifSame} ${IF_NEW}`;
}

function listed(ids: string[]): string {
  return ids.length > 5 ? `${ids.slice(0, 5).join(', ')} and others` : ids.join(', ');
}
