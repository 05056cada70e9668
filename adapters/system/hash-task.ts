import { createHash } from 'node:crypto';
import { readSync } from 'node:fs';
import { Blake3Hasher } from '@napi-rs/blake-hash';

/** A stretch of an open file. */
export interface FileRange {
  fd: number;
  start: number;
  size: number;
}

/** BLAKE3 is about three times as fast. SHA-256 is for hashes that other programs will check. */
export type Algorithm = 'sha256' | 'blake3';

export interface HashTask {
  algorithm: Algorithm;
  content: FileRange | Uint8Array;
}

interface Hasher {
  update(bytes: Buffer): unknown;
  digest(format: 'hex'): string;
}

/** Small enough to stay in the processor's cache between reading and hashing. */
const BLOCK_BYTES = 2 ** 18;
let block: Buffer | undefined;

export function hashNow({ algorithm, content }: HashTask): string {
  const hash: Hasher = algorithm === 'blake3' ? new Blake3Hasher() : createHash(algorithm);
  const blocks =
    'fd' in content ? blocksOf(content) : [Buffer.from(content.buffer, content.byteOffset, content.length)];
  for (const bytes of blocks) hash.update(bytes);
  return hash.digest('hex');
}

/** Each block is overwritten by the next. */
function* blocksOf({ fd, start, size }: FileRange): Generator<Buffer> {
  block ??= Buffer.allocUnsafeSlow(BLOCK_BYTES);
  for (let done = 0, length = -1; done < size && length !== 0; done += length) {
    length = readSync(fd, block, 0, Math.min(BLOCK_BYTES, size - done), start + done);
    yield block.subarray(0, length);
  }
}
