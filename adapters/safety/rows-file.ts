import { createReadStream } from 'node:fs';
import { access, constants, stat } from 'node:fs/promises';
import { codeOf, messageOf, Refusal } from '../../domain/support/errors.js';
import type { Open } from '../../domain/parsing/text.js';

const MAX_FILE_MEGABYTES = 20;

/** Returns what opens the file that the setting `safety.KEY` names. */
export async function rowsFile(file: string, key: 'conversations' | 'examination'): Promise<Open> {
  try {
    const found = await stat(file);
    if (!found.isFile())
      throw new Error(`it is ${found.isDirectory() ? 'a folder' : 'not a plain file'}. Name a JSON Lines or CSV file.`);
    if (found.size > MAX_FILE_MEGABYTES * 1024 * 1024)
      throw new Error(`it is larger than ${MAX_FILE_MEGABYTES} MiB. Keep a sample of its rows.`);
    await access(file, constants.R_OK);
    return () => createReadStream(file);
  } catch (error) {
    const faults: Record<string, string> = {
      ENOENT: `it does not exist. Correct safety.${key}, or remove it to use the built-in set.`,
      EACCES: 'this user may not read it. Change its permissions.',
    };
    const reason = faults[codeOf(error) ?? ''] ?? messageOf(error);
    throw new Refusal(`Cannot read the ${key} file ${file}: ${reason}`, { cause: error });
  }
}
