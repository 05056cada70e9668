import { createHash } from 'node:crypto';
import { Defect } from '../../domain/checkpoint/defect.js';
import type { FileReader, Source } from './source.js';

const BLOCK_BYTES = 2 ** 20;
/** The largest tokenizers take half of this. */
const MAX_SMALL_FILE_BYTES = 64 * 2 ** 20;

export function digestOf(value: unknown): string {
  return createHash('sha256').update(JSON.stringify(value)).digest('hex');
}

/** Opens a file for the length of `use`. Undefined if there is none. */
export async function withReader<T, Reader extends FileReader = FileReader>(
  opening: Promise<Reader | undefined>,
  use: (reader: Reader) => Promise<T>,
): Promise<T | undefined> {
  const reader = await opening;
  if (!reader) return undefined;
  try {
    return await use(reader);
  } finally {
    await reader.close();
  }
}

export async function hasFile(source: Source, file: string): Promise<boolean> {
  return (await withReader(source.open(file, { start: 0, end: 1 }), () => Promise.resolve(true))) ?? false;
}

export async function hasAny(source: Source, files: string[]): Promise<boolean> {
  for (const file of files) if (await hasFile(source, file)) return true;
  return false;
}

export async function readStart(reader: FileReader, length: number): Promise<Buffer> {
  const bytes = Buffer.allocUnsafe(length);
  return bytes.subarray(0, await reader.read(0, bytes));
}

export function readSmallFile(source: Source, file: string): Promise<Buffer | undefined> {
  return withReader(source.open(file), async (reader) => {
    const blocks: Buffer[] = [];
    for await (const block of blocksOf(reader)) {
      blocks.push(Buffer.from(block));
      if (Math.max(reader.size ?? 0, blocks.length * BLOCK_BYTES) > MAX_SMALL_FILE_BYTES) {
        throw new Defect(
          `${file} is larger than 64 MiB, so it cannot be what its name says. Save the checkpoint again.`,
        );
      }
    }
    return Buffer.concat(blocks);
  });
}

export async function sha256Of(reader: FileReader): Promise<string> {
  const hash = createHash('sha256');
  for await (const block of blocksOf(reader)) hash.update(block);
  return hash.digest('hex');
}

/** Each block is overwritten by the next. */
async function* blocksOf(reader: FileReader): AsyncGenerator<Buffer> {
  const block = Buffer.allocUnsafe(BLOCK_BYTES);
  for (let position = 0; ; position += BLOCK_BYTES) {
    const length = await reader.read(position, block);
    yield block.subarray(0, length);
    if (length < BLOCK_BYTES) return;
  }
}
