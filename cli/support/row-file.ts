import { createReadStream } from 'node:fs';
import { access, constants, stat } from 'node:fs/promises';
import { Readable } from 'node:stream';
import { chunksWithin, MIB } from '../../domain/parsing/limits.js';
import type { Host } from './context.js';
import { cannotRead } from './input.js';
import { absolutePath } from './model-path.js';

const MAX_PIPED_BYTES = 256 * MIB;

/** Returns what opens the file, as often as need be. `-` is stdin, which like any pipe has to be kept in memory. */
export async function rowFile(
  host: Host,
  file: string,
  most: { bytes: number; fault: string },
): Promise<{ name: string; open: () => AsyncIterable<Uint8Array> }> {
  const path = absolutePath(file, host.cwd);
  const name = file === '-' ? 'The input' : file;
  try {
    const found = file === '-' ? undefined : await stat(path);
    if (found?.isFile()) {
      await access(path, constants.R_OK);
      if (found.size > most.bytes) throw new Error(`it ${most.fault}`);
      return { name, open: () => createReadStream(path) };
    }
    const chunks = await chunksWithin(found ? createReadStream(path) : host.stdin, MAX_PIPED_BYTES);
    if (!chunks) throw new Error('it is a stream of more than 256 MiB. Save it as a file, and name that.');
    return { name, open: () => Readable.from(chunks) };
  } catch (error) {
    throw cannotRead(file === '-' ? 'the input' : file, error);
  }
}
