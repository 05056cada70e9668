import { Buffer } from 'node:buffer';
import { TextDecoder } from 'node:util';
import { BAD_ENCODING, GARBLED, invalidFile, invalidLines, refuseBinary } from '../../parsing/csv.js';
import { unicodeEncodingOf } from '../../parsing/document.js';

export type Open = () => AsyncIterable<Uint8Array>;

/** The most that is held at once: a row, or a JSON document that is not written as lines. */
export const MAX_HELD_MEGABYTES = 32;
export const MAX_HELD_CHARACTERS = MAX_HELD_MEGABYTES * 1024 * 1024;

const PIECE_BYTES = 64 * 1024;
const SIGNATURE_BYTES = 4;
const WINDOWS = 'windows-1252';

/** A file's lines, many at a time, because a promise for each would cost more than reading it. */
export async function* linesOf(open: Open, subject: string): AsyncGenerator<string[]> {
  const decoder = new TextDecoder(await encodingOf(open, subject));
  let count = 0;
  let unfinished = '';
  let afterReturn = false;
  for await (const piece of piecesOf(open)) {
    const text = decoder.decode(piece, { stream: true });
    if (!text) continue;
    if (decoder.encoding === WINDOWS && GARBLED.test(text)) throw invalidFile(subject, BAD_ENCODING);
    const lines = (afterReturn && text.startsWith('\n') ? text.slice(1) : text).split(/\r\n?|\n/);
    afterReturn = text.endsWith('\r');
    lines[0] = unfinished + (lines[0] ?? '');
    if (lines[0].length > MAX_HELD_CHARACTERS) {
      const message = `it is longer than ${MAX_HELD_MEGABYTES} MiB. Write one battle on each line, as CSV or JSON Lines.`;
      throw invalidLines(subject, [{ line: count + 1, message }]);
    }
    unfinished = lines.pop() ?? '';
    count += lines.length;
    yield lines;
  }
  if (unfinished) yield [unfinished];
}

/** Takes a pass of its own: the one byte that is not UTF-8 may come last, when the other rows have been taken. */
async function encodingOf(open: Open, subject: string): Promise<string> {
  let decoder: TextDecoder | undefined;
  let valid = true;
  for await (const piece of piecesOf(open)) {
    if (!decoder) refuseBinary(piece, subject);
    decoder ??= new TextDecoder(unicodeEncodingOf(piece), { fatal: true });
    valid = accepts(decoder, piece);
    if (!valid) break;
  }
  if (!decoder) return 'utf-8';
  if (valid && accepts(decoder)) return decoder.encoding;
  if (decoder.encoding === 'utf-8') return WINDOWS;
  throw invalidFile(subject, BAD_ENCODING);
}

/** No `piece` means the end of the file. */
function accepts(decoder: TextDecoder, piece?: Uint8Array): boolean {
  try {
    decoder.decode(piece, { stream: piece !== undefined });
    return true;
  } catch {
    return false;
  }
}

/** However the bytes arrive, no piece is large, and the first holds the file's signature. */
async function* piecesOf(open: Open): AsyncGenerator<Uint8Array> {
  let start: Uint8Array | undefined = new Uint8Array();
  for await (const chunk of open()) {
    const bytes: Uint8Array = start?.length ? Buffer.concat([start, chunk]) : chunk;
    start = start && bytes.length < SIGNATURE_BYTES ? Uint8Array.from(bytes) : undefined;
    if (start) continue;
    for (let at = 0; at < bytes.length; at += PIECE_BYTES) yield bytes.subarray(at, at + PIECE_BYTES);
  }
  if (start?.length) yield start;
}
