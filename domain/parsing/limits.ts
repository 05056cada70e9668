// The limits that several readers share. docs/reference/limits.md states every limit, these and the ones kept beside their one use.

export const MIB = 2 ** 20;

/** A submission file, a settings file, a JSON body, and a message on stdin. */
export const MAX_DOCUMENT_BYTES = MIB;
/** Of lists and mappings, in any YAML or JSON. */
export const MAX_DEPTH = 64;
export const TOO_DEEP = `it nests lists and mappings more than ${MAX_DEPTH} deep.`;

export const MAX_BATTLE_FILE_BYTES = 2048 * MIB;
export const BATTLE_FILE_TOO_LARGE = 'is larger than 2 GiB. Split it, or leave out its conversations.';

/** The most of a file of rows that is held at once: a row, or a JSON document that is not written as lines. */
export const MAX_ROW_BYTES = 32 * MIB;

export const MAX_PATH = 4096;
export const MAX_URL = 2048;

/** A stream's chunks. Undefined as soon as they pass `most` bytes, so that an endless one is refused too. */
export async function chunksWithin(stream: AsyncIterable<Uint8Array>, most: number): Promise<Uint8Array[] | undefined> {
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of stream) {
    if ((bytes += chunk.length) > most) return undefined;
    chunks.push(chunk);
  }
  return chunks;
}

/** Scans and does not parse, since what is nested deeply costs memory to parse and overflows the stack to print. */
export function nestsTooDeep(json: string): boolean {
  if (json.length <= 2 * MAX_DEPTH) return false;
  for (let at = 0, depth = 0; at < json.length; at++) {
    const character = json[at];
    if (character === '"') at = endOfString(json, at);
    else if (character === ']' || character === '}') depth--;
    else if ((character === '[' || character === '{') && ++depth > MAX_DEPTH) return true;
  }
  return false;
}

/** Without parsing it: the entries of all its lists and mappings together, and the most keys that one mapping has. */
export function extentOf(json: string): { entries: number; keys: number } {
  const outer: number[] = [];
  let entries = 0;
  let keys = 0;
  let own = 0;
  for (let at = 0; at < json.length; at++) {
    const character = json[at];
    if (character === '"') at = endOfString(json, at);
    else if (character === ':') keys = Math.max(keys, ++own);
    else if (character === ',' || character === '[') entries++;
    else if (character === '}') own = outer.pop() ?? 0;
    else if (character === '{') {
      entries++;
      outer.push(own);
      own = 0;
    }
  }
  return { entries, keys };
}

function endOfString(json: string, start: number): number {
  for (let end = json.indexOf('"', start + 1); end > 0; end = json.indexOf('"', end + 1)) {
    let backslashes = 0;
    while (json[end - 1 - backslashes] === '\\') backslashes++;
    if (backslashes % 2 === 0) return end;
  }
  return json.length;
}
