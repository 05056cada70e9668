import { MAX_DEPTH } from '../../parsing/limits.js';
import { TOKENIZER_FILE } from '../../artifact/manifest.js';
import { notJson, parseJsonObject, tooDeep, type JsonObject } from '../defect.js';

// Parsed whole, a large tokenizer.json takes over 100 MB. So its two long tables are cut into slices at their commas,
// and each slice is parsed when it is used. The scan only finds the cuts: JSON.parse still reads every byte between.

export interface TokenizerFile {
  /** With `model.vocab` and `model.merges` emptied. */
  json: JsonObject;
  vocab: Iterable<JsonObject>;
  merges: Iterable<unknown[]>;
}

const BRACKETS = { vocab: '{}', merges: '[]' };
type Table = keyof typeof BRACKETS;

const SLICE_BYTES = 2 ** 15;
const [QUOTE, BACKSLASH, COMMA, OPEN_OBJECT, OPEN_ARRAY, CLOSE_OBJECT, CLOSE_ARRAY] = new TextEncoder().encode(
  '"\\,{[}]',
);
const decoder = new TextDecoder();

export function parseTokenizerFile(bytes: Uint8Array): TokenizerFile {
  const tables = findTables(bytes);
  const ends = [0, ...[...tables.values()].flatMap((cuts) => [cuts[0]! + 1, cuts.at(-1)!]), bytes.length];
  const rest = ends.flatMap((start, index) => (index % 2 === 0 ? bytes.subarray(start, ends[index + 1]) : []));

  const slicesOf = <T>(table: Table): Iterable<T> => ({
    *[Symbol.iterator]() {
      const cuts = tables.get(table) ?? [];
      const [open, close] = BRACKETS[table];
      for (let index = 1; index < cuts.length; index++) {
        yield parseSlice(`${open}${decoder.decode(bytes.subarray(cuts[index - 1]! + 1, cuts[index]))}${close}`) as T;
      }
    },
  });
  return {
    json: parseJsonObject(TOKENIZER_FILE, Buffer.concat(rest)),
    vocab: slicesOf('vocab'),
    merges: slicesOf('merges'),
  };
}

function parseSlice(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    throw notJson(TOKENIZER_FILE);
  }
}

/** For each table, in the file's order: where it opens, some of the commas between its entries, and where it closes. */
function findTables(bytes: Uint8Array): Map<Table, number[]> {
  const tables = new Map<Table, number[]>();
  const keys = ['', '', ''];
  let depth = 0;
  for (let at = 0; at < bytes.length; at++) {
    const byte = bytes[at];
    if (byte === QUOTE) {
      const start = at + 1;
      at = endOfString(bytes, at);
      if (depth <= 2) keys[Math.max(depth, 0)] = at - start < 8 ? decoder.decode(bytes.subarray(start, at)) : '';
    } else if (byte === OPEN_OBJECT || byte === OPEN_ARRAY) {
      const table = byte === OPEN_OBJECT ? 'vocab' : 'merges';
      if (depth === 2 && keys[1] === 'model' && keys[2] === table && !tables.has(table)) {
        const cuts = cutTable(bytes, at);
        tables.set(table, cuts);
        at = cuts.at(-1)!;
      } else depth++;
    } else if (byte === CLOSE_OBJECT || byte === CLOSE_ARRAY) depth--;
  }
  return tables;
}

function cutTable(bytes: Uint8Array, start: number): number[] {
  const cuts = [start];
  for (let at = start, depth = 0, due = start + SLICE_BYTES; at < bytes.length; at++) {
    const byte = bytes[at]!;
    // Most of the file is indentation.
    if (byte <= 0x20) continue;
    if (byte === QUOTE) at = endOfString(bytes, at);
    else if (byte === OPEN_OBJECT || byte === OPEN_ARRAY) {
      if (++depth > MAX_DEPTH) throw tooDeep(TOKENIZER_FILE);
    } else if ((byte === CLOSE_OBJECT || byte === CLOSE_ARRAY) && --depth === 0) return [...cuts, at];
    else if (byte === COMMA && depth === 1 && at >= due) {
      cuts.push(at);
      due = at + SLICE_BYTES;
    }
  }
  throw notJson(TOKENIZER_FILE);
}

function endOfString(bytes: Uint8Array, start: number): number {
  let at = start + 1;
  while (at < bytes.length && bytes[at] !== QUOTE) at += bytes[at] === BACKSLASH ? 2 : 1;
  return at;
}
