import { Defect, quoted } from './defect.js';
import { cutOff } from './safetensors.js';
import { PIECE_SUFFIX } from './source.js';

/** `split.count` as a header holds it: the key's length, the key, and the type of a 16-bit number. */
const COUNT_KEY = Buffer.from('\x0b\0\0\0\0\0\0\0split.count\x02\0\0\0', 'latin1');
const TENSOR_COUNT_AT = 8;
const SAME_SPLIT = 'Copy or download all the pieces again, from one place.';

/** A file whose bytes after `header` go into a copy. */
export interface CopiedFile {
  file: string;
  size: number;
  header: Uint8Array;
}

/** One GGUF file: `head`, and then what each of `files` gives. */
export interface GgufCopy {
  head: Uint8Array;
  files: CopiedFile[];
  size: number;
}

/** One piece of a split model. Its header is all that comes before its tensors' data. */
export interface Piece extends CopiedFile {
  /** Its `split.no`, `split.count` and `split.tensors.count`. */
  says: { index: number; pieces: number; tensors: number };
  tensors: string[];
  /** Where the header describes the tensors. The metadata ends where this begins. */
  table: [start: number, end: number];
  alignment: number;
  /** The size that its header and its padded tensors add up to. */
  fullSize: number;
}

export function wholeCopy(file: string, size: number): GgufCopy {
  return { head: new Uint8Array(), files: [{ file, size, header: new Uint8Array() }], size };
}

/** The names of all the pieces, in order, from the name of any. Undefined if it is not a piece's name. */
export function piecesOf(file: string): string[] | undefined {
  const count = PIECE_SUFFIX.exec(file)?.[2];
  if (count === undefined) return undefined;
  const suffixOf = (index: number): string => `-${String(index + 1).padStart(5, '0')}-of-${count}`;
  const names = Array.from({ length: Number(count) }, (_, index) => file.replace(PIECE_SUFFIX, suffixOf(index)));
  return names.includes(file) ? names : undefined;
}

/** Lays out the file that `llama-gguf-split --merge` makes of the pieces, which are in the order of their names. */
export function joinPieces(pieces: Piece[]): GgufCopy {
  refuseMisfits(pieces);
  const first = pieces[0]!;
  const metadata = Buffer.from(first.header.subarray(0, first.table[0]));
  metadata.writeBigUInt64LE(BigInt(first.says.tensors), TENSOR_COUNT_AT);
  const countAt = metadata.lastIndexOf(COUNT_KEY);
  if (countAt < 0) throw new Defect(`${first.file} has a split.count that llama.cpp cannot read. ${SAME_SPLIT}`);

  // The count moves to the end and becomes 0, so that llama.cpp looks for no more pieces.
  const zero = Buffer.alloc(2);
  const afterCount = metadata.subarray(countAt + COUNT_KEY.length + zero.length);
  const parts: Buffer[] = [metadata.subarray(0, countAt), afterCount, COUNT_KEY, zero];
  let dataBytes = 0;
  for (const piece of pieces) {
    parts.push(movedTable(piece, dataBytes));
    dataBytes += piece.size - piece.header.length;
  }
  const length = parts.reduce((sum, part) => sum + part.length, 0);
  const head = Buffer.concat(parts, Math.ceil(length / first.alignment) * first.alignment);
  return { head, files: pieces, size: head.length + dataBytes };
}

/** Each entry is a name, a shape and a type, and then the offset, which moves. */
function movedTable({ header, table }: Piece, by: number): Buffer {
  const entries = Buffer.from(header.subarray(...table));
  for (let at = 0; at < entries.length; at += 8) {
    at += 8 + Number(entries.readBigUInt64LE(at));
    at += 4 + 8 * entries.readUInt32LE(at) + 4;
    entries.writeBigUInt64LE(entries.readBigUInt64LE(at) + BigInt(by), at);
  }
  return entries;
}

function refuseMisfits(pieces: Piece[]): void {
  const first = pieces[0]!;
  const holders = new Map<string, string>();
  for (const [index, { file, size, fullSize, says, tensors, alignment }] of pieces.entries()) {
    const foreign = (why: string): Defect =>
      new Defect(`${file} does not belong with the other pieces: ${why}. ${SAME_SPLIT}`);
    if (!(says.pieces > 1)) throw foreign('it is not a piece of a split model');
    if (says.index !== index || says.pieces !== pieces.length) {
      throw foreign(`it says that it is piece ${says.index + 1} of ${says.pieces}`);
    }
    if (says.tensors !== first.says.tensors) {
      throw foreign(`its model has ${says.tensors} tensors, and that of ${first.file} has ${first.says.tensors}`);
    }
    if (alignment !== first.alignment) throw foreign(`its general.alignment is not that of ${first.file}`);
    for (const name of tensors) {
      if (holders.has(name)) throw foreign(`the tensor ${quoted(name)} is also in ${holders.get(name)}`);
      holders.set(name, file);
    }
    if (size < fullSize) throw cutOff(file);
    // llama.cpp takes no gap between two tensors but their padding.
    if (size > fullSize) throw new Defect(`${size - fullSize} bytes of ${file} belong to no tensor. ${SAME_SPLIT}`);
  }
  if (holders.size !== first.says.tensors) {
    const counts = `${holders.size} tensors, where its model has ${first.says.tensors}`;
    throw new Defect(`${first.file} and the other pieces hold ${counts}. ${SAME_SPLIT}`);
  }
}
