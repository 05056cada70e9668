import { randomUUID } from 'node:crypto';
import { open, unlink, writeFile } from 'node:fs/promises';
import type { IncomingMessage } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { BATTLE_FILE_TOO_LARGE, MAX_BATTLE_FILE_BYTES } from '../../domain/parsing/limits.js';
import { HttpError } from '../support/errors.js';

/**
 * Puts a request's body in a file for as long as `use` lasts, so that a large one takes no memory. The file loses its
 * name before the first byte is written, so the system frees it however this process ends.
 */
export async function withBodyInFile<Result>(
  request: IncomingMessage,
  use: (path: string) => Promise<Result>,
): Promise<Result> {
  const tooLarge = new HttpError(413, 'invalid_input', `The file ${BATTLE_FILE_TOO_LARGE}`);
  if (Number(request.headers['content-length']) > MAX_BATTLE_FILE_BYTES) throw tooLarge;
  const path = join(tmpdir(), `slipway-import-${randomUUID()}`);
  const file = await open(path, 'wx+', 0o600);
  try {
    await unlink(path);
    const bounded = async function* (chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
      let bytes = 0;
      for await (const chunk of chunks) {
        if ((bytes += chunk.length) > MAX_BATTLE_FILE_BYTES) throw tooLarge;
        yield chunk;
      }
    };
    await writeFile(file, bounded(request));
    return await use(`/dev/fd/${file.fd}`);
  } finally {
    await file.close();
  }
}
