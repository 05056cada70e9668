import { createReadStream } from 'node:fs';
import { access, constants, stat } from 'node:fs/promises';
import { buffer } from 'node:stream/consumers';
import { Readable } from 'node:stream';
import { codeOf, messageOf, Refusal } from '../domain/errors.js';
import type { Host } from './context.js';
import { absolutePath } from './model-path.js';

/** Returns what opens the file, as often as need be. `-` is stdin, which like any pipe has to be kept in memory. */
export async function battleFile(
  host: Host,
  file: string,
): Promise<{ name: string; open: () => AsyncIterable<Uint8Array> }> {
  const path = absolutePath(file, host.cwd);
  const name = file === '-' ? 'The input' : file;
  try {
    if (file !== '-' && (await stat(path)).isFile()) {
      await access(path, constants.R_OK);
      return { name, open: () => createReadStream(path) };
    }
    const bytes = await buffer(file === '-' ? host.stdin : createReadStream(path));
    return { name, open: () => Readable.from([bytes]) };
  } catch (error) {
    const why = { ENOENT: 'it does not exist.', EISDIR: 'it is a folder.', EACCES: 'this user may not read it.' };
    throw new Refusal(`Cannot read ${file}: ${why[codeOf(error) as keyof typeof why] ?? messageOf(error)}`);
  }
}
