import { createHash } from 'node:crypto';
import { invalidLines, MAX_FAULTS_SOUGHT, type LineFault } from '../../parsing/faults.js';
import { FileDates } from '../file/dates.js';
import { LABELS } from '../file/row.js';
import type { DateOrder } from '../file/time.js';
import { readBattles } from '../file/read.js';
import { keyOf } from './key-set.js';
import { NumberList } from '../number-list.js';
import { OUTCOMES, ROW, type BattleJudge } from '../outcomes.js';
import { ReleaseKeys } from './release-keys.js';
import { RowIndex, rowsWhere, type Dated } from './row-index.js';

/** What a row's key is made of, in its two lowest bits. A row with none of these has the key 0. */
export const BY_TIME = 0;
export const BY_QUESTION = 1;
export const BY_ID = 2;
/** In `Form.columns`, if a row has no key. */
export const NO_KEY = 'none';

/** How a file tells its battles apart. */
export interface Form {
  /** Keys compare only between files in which this is equal. */
  columns: string;
  /** How exact its times are, in milliseconds. */
  span: number;
  isZoned: boolean;
}

export interface BattleFile extends Dated {
  names: string[];
  lines: Uint32Array;
  unit: string;
  form: Form;
  digest: string;
  /** 1 for a row whose id, models and time an earlier one has. */
  repeats: Uint8Array;
  /** Those of them with another winner. */
  conflicts: LineFault[];
  badTimes: LineFault[];
  /** `rows` with the keys of 0.1.0, if `releaseJudge` was given. */
  releaseRows?: Uint32Array;
}

/** Reads a whole file, and gives each row a key and a time, by which it is known when it comes again. */
export async function readBattleFile(
  open: () => AsyncIterable<Uint8Array>,
  subject: string,
  options: { dates?: DateOrder; releaseJudge?: BattleJudge } = {},
): Promise<BattleFile> {
  const models = new Map<string, number>();
  const numberOf = (name: string): number => models.get(name) ?? models.set(name, models.size).size - 1;
  const rows = new NumberList(Uint32Array);
  const lines = new NumberList(Uint32Array);
  const dates = new FileDates();
  const columns = new Set<string>();
  const releaseKeys = options.releaseJudge && new ReleaseKeys(options.releaseJudge);

  const unit = await readBattles(open, subject, (battle, line) => {
    const { model_a, model_b, winner, identity } = battle;
    const labels = identity ? (JSON.parse(identity) as string[]) : [];
    const [id, battle_id, question_id, , , time = ''] = labels;
    // A date is no part of the key, since it has many spellings. A counter is one more label.
    const counter = dates.add(time, line) ? '' : time;
    labels[LABELS.length] = counter;
    for (const [at, label] of labels.entries()) {
      // A spreadsheet strips the zeros of 007.
      if (label) columns.add(`${LABELS[at] ?? 'counter'}${/^0\d+$/.test(label) ? ' padded' : ''}`);
    }
    if (!identity) columns.add(NO_KEY);
    const basis = id || battle_id ? BY_ID : question_id || counter ? BY_QUESTION : BY_TIME;
    const [high, low] = identity
      ? keyOf(JSON.stringify(basis === BY_ID ? labels : [labels, model_a, model_b]))
      : [0, 0];
    rows.push(numberOf(model_a), numberOf(model_b), OUTCOMES.indexOf(winner), high, (low & ~3) | basis);
    lines.push(line);
    releaseKeys?.add(battle);
  });

  const digest = createHash('sha256');
  for await (const chunk of open()) digest.update(chunk);
  const { times, faults: badTimes } = dates.end(options.dates);
  const file = { rows: rows.values(), times, lines: lines.values(), unit };
  return {
    ...file,
    ...repeatedIds(file),
    names: [...models.keys()],
    form: { columns: [...columns].sort().join(), span: dates.span, isZoned: dates.isZoned },
    digest: digest.digest('hex'),
    badTimes,
    releaseRows: releaseKeys?.end(file.rows),
  };
}

/** For rating a file by itself, where its times do not matter. */
export async function battlesIn(
  open: () => AsyncIterable<Uint8Array>,
  subject: string,
): Promise<Pick<BattleFile, 'names' | 'rows'>> {
  const file = await readBattleFile(open, subject);
  const { names, conflicts, repeats, unit } = file;
  if (conflicts.length > 0) throw invalidLines(subject, conflicts, unit);
  return {
    names,
    rows: pick(
      file,
      rowsWhere(repeats.length, (row) => !repeats[row]),
    ).rows,
  };
}

export function basisOf(rows: Uint32Array, row: number): number {
  return rows[row * ROW + 4]! & 3;
}

/** One number for two models, in their order. */
export function pairOf(a: number, b: number): number {
  return a * 2 ** 25 + b;
}

/** A copy of these rows of a file. */
export function pick({ rows, times }: Dated, wanted: Uint32Array): Dated {
  const picked = new Uint32Array(wanted.length * ROW);
  for (const [at, row] of wanted.entries()) picked.set(rows.subarray(row * ROW, (row + 1) * ROW), at * ROW);
  return { rows: picked, times: Float64Array.from(wanted, (row) => times[row]!) };
}

function repeatedIds(file: Dated & Pick<BattleFile, 'lines' | 'unit'>): Pick<BattleFile, 'repeats' | 'conflicts'> {
  const { rows, lines, unit } = file;
  const withIds = rowsWhere(lines.length, (row) => basisOf(rows, row) === BY_ID);
  const index = new RowIndex(file, withIds, (row) => pairOf(rows[row * ROW]!, rows[row * ROW + 1]!));
  const repeats = new Uint8Array(lines.length);
  const conflicts = [] as LineFault[];
  let first: number | undefined;
  for (const row of index.order) {
    if (first === undefined || index.compareRows(row, first) !== 0) first = row;
    else repeats[row] = 1;
    if (rows[row * ROW + 2] === rows[first * ROW + 2] || conflicts.length === MAX_FAULTS_SOUGHT) continue;
    const message = `it has the id and the models of ${unit} ${lines[first]}, and another winner. Delete the wrong one, or give each battle its own id.`;
    conflicts.push({ line: lines[row]!, message });
  }
  return { repeats, conflicts };
}
