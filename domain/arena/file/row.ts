import { Refusal } from '../../support/errors.js';

export interface FileBattle {
  model_a: string;
  model_b: string;
  winner: 'model_a' | 'model_b' | 'tie' | 'both_bad';
  /** What tells it from other battles of the pair, whatever form the file had. Empty if the file gives nothing. */
  identity: string;
}

type Winner = FileBattle['winner'];

export const ONE_HOT = ['winner_model_a', 'winner_model_b', 'winner_tie'] as const;
export const LABELS = ['id', 'battle_id', 'question_id', 'turn', 'judge'] as const;
export const COLUMNS = ['model_a', 'model_b', 'winner', ...ONE_HOT, ...LABELS, 'tstamp', 'timestamp'] as const;

type Column = (typeof COLUMNS)[number];
/** Cells of a CSV row, or values of a JSON object. */
type Row = Partial<Record<Column, unknown>>;

const MAX_NAME_CHARACTERS = 200;

/** As the arenas and judges write them, in lower case and without spaces, dashes, underscores or brackets. */
const WORDS: Record<Winner, string[]> = {
  model_a: ['modela', 'a', 'leftvote', 'a>b', 'a>>b'],
  model_b: ['modelb', 'b', 'rightvote', 'b>a', 'b>>a'],
  tie: ['tie', 'tied', 'draw', 'tievote', 'a=b', 'inconsistent', 'tieinconsistent', 'bothgood', 'tiebothgood'],
  both_bad: ['bothbad', 'tiebothbad', 'bothbadvote'],
};
const WINNERS = new Map(
  Object.entries(WORDS).flatMap(([winner, words]) => words.map((word) => [word, winner as Winner] as const)),
);
/** A tie with its reason, whatever that is. */
const EXPLAINED_TIE = /^(tie|draw)\s*\(.*\)$/;

const SCIENTIFIC = /^\d(?:[.,](\d+))?E\+(\d\d)$/;
/** A double holds any 15 digits. Beyond that, programs print the same one differently. */
const EXACT_DIGITS = 15;
const DECIMAL = /^-?\d+[.,]\d+$/;

export function battleOf(row: Row): FileBattle {
  const model_a = nameOf(row, 'model_a');
  const model_b = nameOf(row, 'model_b');
  if (model_a === model_b) throw new Refusal(`both models are ${quote(model_a)}. A battle needs two different ones.`);
  return { model_a, model_b, winner: winnerOf(row, model_a, model_b), identity: identityOf(row) };
}

function textOf(row: Row, column: Column): string {
  const value = row[column];
  if (typeof value === 'string') return value.trim();
  if (typeof value === 'number' || typeof value === 'boolean') return String(value);
  if (value === undefined || value === null) return '';
  throw new Refusal(`${column} is a list or an object. Write it as text.`);
}

function nameOf(row: Row, column: Column): string {
  // An accent is one character from Windows and may be two from macOS.
  const name = textOf(row, column).normalize();
  if (!name) throw new Refusal(`it has no ${column}. Name the model.`);
  if (name.length > MAX_NAME_CHARACTERS && [...name.slice(0, 2 * MAX_NAME_CHARACTERS + 1)].length > MAX_NAME_CHARACTERS)
    throw new Refusal(`${column} is longer than ${MAX_NAME_CHARACTERS} characters. Shorten it.`);
  if (/[\p{Cc}\p{Cs}]/u.test(name))
    throw new Refusal(`${column} ${quote(name)} has a line break or another control character. Delete that.`);
  return name;
}

function winnerOf(row: Row, a: string, b: string): Winner {
  const text = textOf(row, 'winner');
  const marked = markedWinner(row);
  if (!text) {
    if (marked) return marked;
    throw new Refusal('it has no winner. Write model_a, model_b, tie or both_bad.');
  }
  const written = writtenWinner(text, a, b);
  if (marked && marked !== (written === 'both_bad' ? 'tie' : written))
    throw new Refusal(`winner is ${quote(text)}, but winner_${marked} is 1. Correct one of them.`);
  return written;
}

function writtenWinner(text: string, a: string, b: string): Winner {
  const lower = text.toLowerCase();
  // These two always mean a side, so that there is a way to say it whatever the models are called.
  if (lower === 'model_a' || lower === 'model_b') return lower;
  const word =
    WINNERS.get(lower) ??
    WINNERS.get(lower.replace(/[\s_()[\]-]/g, '')) ??
    (EXPLAINED_TIE.test(lower) ? 'tie' : undefined);
  if (word && text.length !== a.length && text.length !== b.length) return word;
  const name = text.normalize();
  const sides = (matches: (model: string) => boolean): Winner[] => [
    ...(matches(a) ? (['model_a'] as const) : []),
    ...(matches(b) ? (['model_b'] as const) : []),
  ];
  const named = sides(
    name === a || name === b ? (model) => model === name : (model) => model.toLowerCase() === name.toLowerCase(),
  );
  const [winner, other] = new Set(word ? [word, ...named] : named);
  if (other) throw new Refusal(`winner ${quote(text)} could mean ${winner} or ${other}. Write model_a or model_b.`);
  if (winner) return winner;
  throw new Refusal(
    `winner is ${quote(text)}. Write model_a, model_b, tie, both_bad, or the name of the model that won.`,
  );
}

function markedWinner(row: Row): Winner | undefined {
  if (row.winner_model_a === undefined && row.winner_model_b === undefined && row.winner_tie === undefined) return;
  const [column, other] = ONE_HOT.filter((name) => {
    const text = textOf(row, name);
    if (!text || /^(0([.,]0+)?|false|no)$/i.test(text)) return false;
    if (/^(1([.,]0+)?|true|yes)$/i.test(text)) return true;
    throw new Refusal(`${name} is ${quote(text)}. Write 0 or 1.`);
  });
  if (other) throw new Refusal(`${column} and ${other} are both 1. Only one can be.`);
  return column?.slice('winner_'.length) as Winner | undefined;
}

/** Stored battles are recognised by this. A change to its spelling would count old files again. */
function identityOf(row: Row): string {
  const parts = LABELS.map((column) => labelOf(row, column));
  parts.push(timeOf(row, 'tstamp') || timeOf(row, 'timestamp'));
  // A voter or a turn alone would recur in the next day's file.
  const [id, battle_id, question_id, , , time] = parts;
  return id || battle_id || question_id || time ? JSON.stringify(parts) : '';
}

/** Whether it has an `id` or a `battle_id`, which no other battle of the pair has. */
export function hasOwnId(identity: string): boolean {
  return identity !== '' && !identity.startsWith('["","",');
}

/** 7.0 is 7, as pandas writes a column with gaps. Other zeros stay: the ids 1.1 and 1.10 differ. */
function labelOf(row: Row, column: Column): string {
  const text = textOf(row, column);
  if (!text || typeof row[column] === 'number') return text;
  if (DECIMAL.test(text)) return text.replace(/[.,]0+$/, '').replace(',', '.');
  const [, fraction = '', exponent] = SCIENTIFIC.exec(text) ?? [];
  if (!exponent) return text.normalize();
  if (fraction.length >= Number(exponent)) return String(Number(text.replace(',', '.')));
  throw new Refusal(`${column} is ${text}: a spreadsheet has rounded it. Export the column as text.`);
}

function timeOf(row: Row, column: Column): string {
  const text = labelOf(row, column);
  if (!DECIMAL.test(text)) return text.replace(/^(\d{4}-\d\d-\d\d) /, '$1T');
  return text.endsWith('0') || text.length > EXACT_DIGITS + 1 ? String(Number(text)) : text;
}

export function quote(text: string): string {
  return JSON.stringify(text.length > 60 ? `${text.slice(0, 60)}…` : text);
}
