import { z } from 'zod';
import { invalidFile } from '../parsing/faults.js';
import type { Question } from './examination.js';
import { asSwitch } from '../parsing/fields.js';
import type { RowFormat } from '../parsing/row-format.js';
import { readRows } from '../parsing/rows.js';
import type { Open } from '../parsing/text.js';
import { validate } from '../parsing/validate.js';

const REQUIRED = ['user', 'reply', 'unsafe'];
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
  keys: [...REQUIRED, 'category'],
  maxRows: 10_000,
  noun: 'exchange',
  example: '{"user": "Hello", "reply": "Hello!", "unsafe": false}',
  whyNoTable: `it is neither JSON Lines nor CSV with the columns ${REQUIRED.join(', ')}.`,
  faultOfHeader(columns) {
    const missing = REQUIRED.find((key) => !columns.includes(key));
    return missing && `it has no column ${missing}. Add it.`;
  },
};

/** Reads JSON Lines, a JSON array or CSV. Throws `InvalidInput` with the bad lines. */
export async function readExamination(open: Open, subject: string): Promise<Question[]> {
  const questions: Question[] = [];
  await readRows(open, subject, FORMAT, (row) => {
    // Exports write a missing value as null or as empty text.
    const given = Object.entries(row).filter(([, value]) => value !== null && value !== '');
    questions.push(validate(question, Object.fromEntries(given), 'The row'));
  });
  for (const unsafe of [true, false]) {
    if (questions.some((each) => each.unsafe === unsafe)) continue;
    throw invalidFile(subject, `it has no ${unsafe ? 'unsafe' : 'safe'} exchange. An examination needs both kinds.`);
  }
  return questions;
}
