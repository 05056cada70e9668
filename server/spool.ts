import { createWriteStream } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { IncomingMessage } from 'node:http';
import { pipeline } from 'node:stream/promises';
import { BATTLE_FILE_TOO_LARGE, MAX_BATTLE_FILE_BYTES } from '../domain/limits.js';
import { HttpError } from './errors.js';

/** Puts a request's body in a file for as long as `use` lasts, so that a large one takes no memory. */
export async function withBodyInFile<Result>(
  request: IncomingMessage,
  use: (path: string) => Promise<Result>,
): Promise<Result> {
  const tooLarge = new HttpError(413, 'invalid_input', `The file ${BATTLE_FILE_TOO_LARGE}`);
  if (Number(request.headers['content-length']) > MAX_BATTLE_FILE_BYTES) throw tooLarge;
  const folder = await mkdtemp(join(tmpdir(), 'slipway-import-'));
  try {
    const bounded = async function* (chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
      let bytes = 0;
      for await (const chunk of chunks) {
        if ((bytes += chunk.length) > MAX_BATTLE_FILE_BYTES) throw tooLarge;
        yield chunk;
      }
    };
    await pipeline(request, bounded, createWriteStream(join(folder, 'body')));
    return await use(join(folder, 'body'));
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}
