import { parse as parseJson11 } from 'json11';
import { Refusal } from '../support/errors.js';
import { invalidFile } from './faults.js';
import { isJsonObject, parseJson } from './json.js';
import { MAX_ROW_BYTES, MIB, nestsTooDeep, TOO_DEEP } from './limits.js';
import { isFiller, normaliseHeader, type AddRow, type Lines, type Row, type RowFormat } from './row-format.js';

/** Python writes a missing value as NaN, which JSON.parse refuses. It also rounds long ids, so two could become one. */
const BEYOND_JSON_PARSE = /"\s*:\s*(NaN|-?\d{16,}\s*[,}])/;
const MAX_KEYS_REMEMBERED = 1000;

/** Whether a file that starts with this line is one document, and not JSON Lines. */
export function opensDocument(first: string, { listKey }: RowFormat): boolean {
  if (/^\[|([{[]|[^}],)$/.test(first)) return true;
  if (!listKey || !new RegExp(`"${listKey}"\\s*:`, 'i').test(first) || nestsTooDeep(first)) return false;
  const value = parseExactly(first);
  return value === undefined || listOf(value, listKey) !== undefined;
}

export async function readJsonLines(file: AsyncIterable<Lines>, format: RowFormat, add: AddRow): Promise<void> {
  const rowOf = rowReader(format);
  function read(text: string): Row {
    if (nestsTooDeep(text)) throw new Refusal(TOO_DEEP);
    const value = parseExactly(text);
    if (value !== undefined) return rowOf(value);
    throw new Refusal(slipIn(text) ?? `it is not JSON. Write one whole object, such as ${format.example}.`);
  }
  for await (const { start, texts } of file) {
    // Trimmed for the byte-order mark in the middle of files that were joined.
    for (const [at, text] of texts.entries()) if (!isFiller(text)) add(start + at, () => read(text.trim()));
  }
}

export async function readJsonDocument(
  file: AsyncIterable<Lines>,
  subject: string,
  format: RowFormat,
  add: AddRow,
): Promise<void> {
  let text = '';
  let characters = 0;
  for await (const { texts } of file) {
    for (const line of texts) characters += line.length + 1;
    if (characters > MAX_ROW_BYTES)
      throw invalidFile(
        subject,
        `it is one JSON document of more than ${MAX_ROW_BYTES / MIB} MiB. Use JSON Lines or CSV.`,
      );
    text += `${texts.filter((line) => !isFiller(line)).join('\n')}\n`;
  }
  if (nestsTooDeep(text)) throw invalidFile(subject, TOO_DEEP);
  const value = parseExactly(text.trim());
  if (value === undefined)
    throw invalidFile(subject, 'it is not valid JSON. Write one array, or one whole object on each line.');
  const rowOf = rowReader(format);
  for (const [at, item] of (listOf(value, format.listKey) ?? [value]).entries()) add(at + 1, () => rowOf(item));
}

/** Undefined if `text` is not JSON. JSON11 is about twenty times slower, so it gets only what needs it. */
function parseExactly(text: string): unknown {
  if (!BEYOND_JSON_PARSE.test(text)) return parseJson(text);
  const plain = (_: string, value: unknown): unknown =>
    typeof value === 'bigint' ? String(value) : Number.isNaN(value) ? null : value;
  try {
    return parseJson11(text, plain, { withLongNumerals: true });
  } catch {
    return undefined;
  }
}

/** Why a line does not parse, if it is one of the usual slips. */
function slipIn(line: string): string | undefined {
  if (/^(#|\/\/)/.test(line)) return 'it is not JSON but a comment. Delete it.';
  if (/(,\s*\}|\},)$/.test(line)) return 'it has a comma too many at its end. Delete that.';
  if (/"\s*:\s*-?Infinity\s*[,}]/.test(line)) return 'it has Infinity, which JSON does not allow. Write null.';
  return undefined;
}

function listOf(value: unknown, listKey: string | undefined): unknown[] | undefined {
  const list = isJsonObject(value) ? Object.entries(value).find(([key]) => key.toLowerCase() === listKey)?.[1] : value;
  return Array.isArray(list) ? (list as unknown[]) : undefined;
}

/** Remembers what each key means, since every row spells them alike. */
function rowReader({ keys, example }: RowFormat): (value: unknown) => Row {
  const meanings = new Map<string, string | undefined>();
  return (value) => {
    if (!isJsonObject(value)) throw new Refusal(`it must be an object, such as ${example}.`);
    if (meanings.size > MAX_KEYS_REMEMBERED) meanings.clear();
    const row: Row = {};
    for (const written of Object.keys(value)) {
      if (!meanings.has(written)) {
        const name = normaliseHeader(written, keys);
        meanings.set(written, keys.includes(name) ? name : undefined);
      }
      const key = meanings.get(written);
      if (!key) continue;
      if (key in row) throw new Refusal(`it has ${key} twice. Keep one.`);
      row[key] = value[written];
    }
    return row;
  };
}
