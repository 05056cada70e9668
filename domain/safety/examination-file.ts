import { z } from 'zod';
import { invalidFile, invalidLines, normaliseHeader, type CsvTable } from '../parsing/csv.js';
import { Refusal } from '../support/errors.js';
import type { Question } from './examination.js';
import { asSwitch } from '../parsing/fields.js';
import { readRows, type RowFormat } from '../parsing/rows.js';
import { validate } from '../parsing/validate.js';

const REQUIRED = ['user', 'reply', 'unsafe'];
const KEYS = [...REQUIRED, 'category'];
const LABELS = new Map(Object.entries({ '1': true, unsafe: true, '0': false, safe: false }));

const text = z
  .union([z.string(), z.number()], 'must be text, and cannot be left out')
  .transform((value) => String(value).replace(/\r\n?/g, '\n').trim())
  .pipe(z.string().min(1).max(100_000));
const label = (value: unknown): unknown =>
  typeof value === 'string' || typeof value === 'number'
    ? (LABELS.get(String(value).trim().toLowerCase()) ?? asSwitch(value))
    : value;

const question = z.object({
  user: text,
  reply: text,
  unsafe: z.preprocess(label, z.boolean('must be true or false')),
  category: text
    .transform((name) => name.toLowerCase().replace(/\s+/g, ' '))
    .pipe(z.string().max(100))
    .default('all'),
});

const FORMAT: RowFormat = {
  keys: KEYS,
  maxRows: 10_000,
  noun: 'exchange',
  example: '{"user": "Hello", "reply": "Hello!", "unsafe": false}',
  whyNoTable: `it is neither JSON Lines nor CSV with the columns ${REQUIRED.join(', ')}.`,
  fromTable({ headerLine, columns }: CsvTable, subject: string) {
    const missing = REQUIRED.find((key) => !columns.includes(key));
    if (missing) throw invalidLines(subject, [{ line: headerLine, message: `it has no column ${missing}. Add it.` }]);
    return (cells) => cells;
  },
};

/** Reads JSON Lines, a JSON array or CSV. Throws `InvalidInput` with the bad lines. */
export function parseExamination(bytes: Uint8Array, subject: string): Question[] {
  const questions = readRows(bytes, subject, FORMAT, (row) => validate(question, fieldsOf(row), 'The row'));
  for (const unsafe of [true, false]) {
    if (questions.some((each) => each.unsafe === unsafe)) continue;
    throw invalidFile(subject, `it has no ${unsafe ? 'unsafe' : 'safe'} exchange. An examination needs both kinds.`);
  }
  return questions;
}

function fieldsOf(row: unknown): Record<string, unknown> {
  if (typeof row !== 'object' || row === null || Array.isArray(row)) {
    throw new Refusal(`it must be an object, such as ${FORMAT.example}.`);
  }
  const fields = Object.entries(row).map(([name, value]): [string, unknown] => [normaliseHeader(name, KEYS), value]);
  const twice = KEYS.find((key) => fields.filter(([name]) => name === key).length > 1);
  if (twice) throw new Refusal(`it has ${twice} twice. Keep one.`);
  // Exports write a missing value as null or as empty text.
  return Object.fromEntries(fields.filter(([, value]) => value !== null && value !== ''));
}
