import { Buffer, isAscii } from 'node:buffer';
import { getBOMEncoding, TextDecoder } from '@exodus/bytes/encoding-lite.js';
import { chardet } from 'jschardet';
import { invalidFile } from './faults.js';
import { MIB } from './limits.js';

/** Opens a file from its start, as often as need be. */
export type Open = () => AsyncIterable<Uint8Array>;

/** What a text may be in: the detector's names, and the decoder's. */
type Encodings = Record<string, string>;

const UNICODE: Encodings = { ascii: 'utf-8', 'utf-8': 'utf-8', 'utf-16-le': 'utf-16le', 'utf-16-be': 'utf-16be' };
/** Excel's plain CSV too. Given more code pages, the detector takes some Western files for Central European ones. */
const UNICODE_OR_EXCEL: Encodings = { ...UNICODE, cp1252: 'windows-1252' };

/** What damaged UTF-8, or another alphabet's code page, looks like when it is read as Windows-1252. */
const GARBLED = /Ã[\u00a0-\u00bf]|â€|[\u00c0-\u00ff]{4}|[\u0081\u008d\u008f\u0090\u009d]/;
const NOT_TEXT =
  'it is not UTF-8, UTF-16 or Windows-1252 text. Save it as UTF-8: a workbook as "CSV UTF-8", Parquet as CSV, an archive unpacked.';

function decoderFor(sample: Uint8Array, encodings: Encodings): InstanceType<typeof TextDecoder> {
  const { encoding } = chardet.detect(sample, {
    includeEncodings: Object.keys(encodings),
    noMatchEncoding: 'utf-8',
    compatNames: false,
    maxBytes: MIB,
  });
  return new TextDecoder(getBOMEncoding(sample) ?? encodings[encoding ?? 'utf-8'], { fatal: true });
}

/** UTF-8 or UTF-16, with or without a byte-order mark. Undefined if the bytes are neither. */
export function decodeUnicode(bytes: Uint8Array): string | undefined {
  const decoder = decoderFor(bytes, UNICODE);
  try {
    return decoder.decode(bytes);
  } catch {
    return undefined;
  }
}

/** The text of a file of rows, piece by piece, however an editor or a spreadsheet encoded it. */
export async function* decodeFile(open: Open, subject: string): AsyncGenerator<string> {
  const decoder = decoderFor(await sampleOf(open), UNICODE_OR_EXCEL);
  function decode(chunk?: Uint8Array): string {
    let text: string;
    try {
      text = decoder.decode(chunk, { stream: chunk !== undefined });
    } catch {
      throw invalidFile(subject, NOT_TEXT);
    }
    if (decoder.encoding === 'windows-1252' && GARBLED.test(text)) throw invalidFile(subject, NOT_TEXT);
    return text;
  }
  for await (const chunk of open()) yield decode(chunk);
  yield decode();
}

/** The start, and then only what is not ASCII, since a file's one accent may be in its last row. */
async function sampleOf(open: Open): Promise<Uint8Array> {
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of open()) {
    if (bytes >= MIB / 16 && isAscii(chunk)) continue;
    chunks.push(chunk);
    if ((bytes += chunk.length) > MIB) break;
  }
  return Buffer.concat(chunks);
}
