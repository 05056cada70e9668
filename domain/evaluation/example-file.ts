import { createHash } from 'node:crypto';
import { isJsonObject, parseJson } from '../parsing/json.js';
import { normaliseHeader, type RowFormat } from '../parsing/row-format.js';
import { readRows } from '../parsing/rows.js';
import type { Open } from '../parsing/text.js';
import { messageOf, Refusal } from '../support/errors.js';
import { MAX_EXAMPLES } from './api.js';
import { EXAMPLE_KEYS, exampleOf, keysAmong, type Example, type Reading } from './example.js';
import { isNumber } from './matching.js';
import type { ScorerType } from './scorer.js';

export interface ExampleFile {
  /** Each as JSON, in an order that follows from their content alone. Any first part of them is a fair sample. */
  examples: { line: number; json: string }[];
  digest: string;
  /** The scorer that suits the expected answers. Null if there are none. */
  scorer: ScorerType | null;
  /** The first that has no expected answer. */
  line_without_answer: number | null;
}

const MOST_CHARACTERS = 1_000_000;
const MOST_WORDS_OF_A_LABEL = 5;

/** The first that fits every answer. */
const SUITED: [ScorerType, (expected: string) => boolean][] = [
  ['number', isNumber],
  ['json', (expected) => isJsonObject(parseJson(expected))],
  ['normalized', (expected) => expected.trim().split(/\s+/).length <= MOST_WORDS_OF_A_LABEL],
  ['f1', () => true],
];

/** Reads JSON Lines, a JSON array or CSV, told apart by content. Throws `InvalidInput` with the bad lines. */
export async function readExamples(open: Open, subject: string, given: Reading): Promise<ExampleFile> {
  const keyOf = (name: string | undefined): string | undefined => name && normaliseHeader(name, EXAMPLE_KEYS);
  const named = { ...given, input: keyOf(given.input), expected: keyOf(given.expected) };
  const rows: (ExampleFile['examples'][number] & { rank: string })[] = [];
  const repeats = new Map<string, number>();
  let suited = SUITED;
  let calls = 0;
  let texts = 0;
  let line_without_answer: number | null = null;
  const note = ({ expected, expected_calls }: Example, line: number): void => {
    if (expected_calls) return void calls++;
    if (expected === undefined) return void (line_without_answer ??= line);
    texts++;
    suited = suited.filter(([, fits]) => fits(expected));
  };

  await readRows(open, subject, formatOf(named), (row, line) => {
    const example = exampleOf(row, named);
    const json = JSON.stringify(example);
    if (json.length > MOST_CHARACTERS)
      throw new Refusal(`it has over ${MOST_CHARACTERS.toLocaleString('en-US')} characters. Shorten it.`);
    note(example, line);
    // Copies of a row must not end up side by side.
    const content = hashOf(json);
    repeats.set(content, (repeats.get(content) ?? 0) + 1);
    rows.push({ line, json, rank: hashOf(content + repeats.get(content)) });
  });
  rows.sort((a, b) => (a.rank < b.rank ? -1 : 1));
  const digest = hashOf(rows.map(({ rank }) => rank).join(''));
  return {
    examples: rows,
    digest,
    scorer: texts > 0 ? suited[0]![0] : calls > 0 ? 'tool_call' : null,
    line_without_answer,
  };
}

function formatOf(named: Reading): RowFormat {
  return {
    keys: [...new Set([...EXAMPLE_KEYS, named.input ?? [], named.expected ?? []].flat())],
    maxRows: MAX_EXAMPLES,
    noun: 'example',
    example: '{"prompt": "2 + 2?", "completion": "4"}',
    whyNoTable:
      'it is neither JSON Lines nor CSV with known columns. Name them with --input-column and --expected-column.',
    faultOfHeader(columns) {
      try {
        return void keysAmong(columns, named);
      } catch (error) {
        return messageOf(error);
      }
    },
  };
}

function hashOf(text: string): string {
  return createHash('sha256').update(text).digest('base64url').slice(0, 22);
}
