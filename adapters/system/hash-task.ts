import { createHash } from 'node:crypto';
import { readSync } from 'node:fs';

/** A stretch of an open file. */
export interface Stretch {
  fd: number;
  start: number;
  size: number;
}

/** Small enough to stay in the processor's cache between reading and hashing. */
const BLOCK_BYTES = 2 ** 18;
let block: Buffer | undefined;

export function hashNow(task: Stretch | Uint8Array): string {
  const hash = createHash('sha256');
  if (!('fd' in task)) return hash.update(task).digest('hex');
  block ??= Buffer.allocUnsafeSlow(BLOCK_BYTES);
  for (let done = 0, length = -1; done < task.size && length !== 0; done += length) {
    length = readSync(task.fd, block, 0, Math.min(BLOCK_BYTES, task.size - done), task.start + done);
    hash.update(block.subarray(0, length));
  }
  return hash.digest('hex');
}
