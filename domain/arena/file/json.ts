import { invalidFile, normaliseHeader } from '../../parsing/csv.js';
import { Refusal } from '../../support/errors.js';
import { parseJson, slipInJsonLine } from '../../parsing/json.js';
import { nestsTooDeep, TOO_DEEP } from '../../parsing/limits.js';
import { MAX_HELD_CHARACTERS, MAX_HELD_MEGABYTES } from './lines.js';
import { COLUMNS, type Column, type Format, type Row, type Rows } from './row.js';

const EXAMPLE = '{"model_a": "x", "model_b": "y", "winner": "tie"}';
/** JSON.parse would round these, and two ids could become one. */
const LONG_INTEGER = /(\w"\s*:\s*)(-?\d{16,})(?=\s*[,}])/g;
/** Python writes a missing value so. */
const NOT_A_NUMBER = /(\w"\s*:\s*)NaN(?=\s*[,}])/g;
const MAX_KEYS_REMEMBERED = 1000;

/** Blank, or the Markdown fence that pasted text keeps. */
export function isFiller(text: string): boolean {
  return /^\s*(```\w*\s*)?$/.test(text);
}

/** `first` is the file's first line with anything on it. */
export function jsonFormat(first: string, subject: string, rows: Rows): Format {
  const opensList = /^\s*(\[|\{\s*$)|"battles"\s*:/i.test(first);
  const value = opensList && !nestsTooDeep(first) ? parseJson(first) : undefined;
  return opensList && (value === undefined || listOf(value)) ? documentFormat(subject, rows) : linesFormat(rows);
}

function linesFormat(rows: Rows): Format {
  const rowOf = rowReader();
  return {
    unit: 'line',
    push(text, line) {
      // Trimmed for the byte-order mark in the middle of files that were joined.
      if (!isFiller(text)) rows.add(line, () => rowOf(parseLine(text.trim())));
    },
    end() {},
  };
}

function parseLine(text: string): unknown {
  if (nestsTooDeep(text)) throw new Refusal(TOO_DEEP);
  const value = parseExactly(text);
  const slip = value === undefined && slipInJsonLine(text);
  if (slip) throw new Refusal(slip);
  return value;
}

function documentFormat(subject: string, rows: Rows): Format {
  const lines: string[] = [];
  let characters = 0;
  return {
    unit: 'item',
    push(text) {
      characters += text.length + 1;
      if (characters > MAX_HELD_CHARACTERS)
        throw invalidFile(
          subject,
          `it is one JSON document of more than ${MAX_HELD_MEGABYTES} MiB. Use JSON Lines or CSV.`,
        );
      if (!isFiller(text)) lines.push(text);
    },
    end() {
      const text = lines.splice(0).join('\n');
      if (nestsTooDeep(text)) throw invalidFile(subject, TOO_DEEP);
      const value = parseExactly(text);
      if (value === undefined)
        throw invalidFile(subject, 'it is not valid JSON. Write one array, or one whole object on each line.');
      const rowOf = rowReader();
      for (const [at, item] of (listOf(value) ?? [value]).entries()) rows.add(at + 1, () => rowOf(item));
    },
  };
}

function parseExactly(text: string): unknown {
  const exact = /:\s*-?\d{16}/.test(text) ? text.replace(LONG_INTEGER, '$1"$2"') : text;
  return parseJson(exact.includes('NaN') ? exact.replace(NOT_A_NUMBER, '$1null') : exact);
}

function listOf(value: unknown): unknown[] | undefined {
  const list = isObject(value) ? Object.entries(value).find(([key]) => key.toLowerCase() === 'battles')?.[1] : value;
  return Array.isArray(list) ? (list as unknown[]) : undefined;
}

function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Remembers what each key means, since every row spells them alike. */
function rowReader(): (value: unknown) => Row {
  const columns = new Map<string, Column | undefined>();
  return (value) => {
    if (!isObject(value))
      throw new Refusal(`it is not a valid JSON object. Write one whole object, such as ${EXAMPLE}.`);
    if (columns.size > MAX_KEYS_REMEMBERED) columns.clear();
    const row: Row = {};
    for (const key of Object.keys(value)) {
      if (!columns.has(key)) {
        const name = normaliseHeader(key, COLUMNS);
        columns.set(
          key,
          COLUMNS.find((column) => column === name),
        );
      }
      const column = columns.get(key);
      if (!column) continue;
      if (column in row) throw new Refusal(`two keys are named ${column}. Rename one.`);
      row[column] = value[key];
    }
    return row;
  };
}
