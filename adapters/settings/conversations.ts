import { readFile, stat } from 'node:fs/promises';
import { basename } from 'node:path';
import { digestOf, MAX_FILE_MEGABYTES, parseConversations } from '../../domain/conversations/file.js';
import { codeOf, messageOf, Refusal } from '../../domain/errors.js';
import type { ConversationSet } from '../../domain/safety.js';

const READ_FAULTS: Record<string, string> = {
  ENOENT: 'it does not exist. Correct safety.conversations, or remove it to use the built-in set.',
  EACCES: 'this user may not read it. Change its permissions.',
};

/** The built-in set, or the one in the file at this absolute path. */
export async function loadConversations(file?: string): Promise<ConversationSet> {
  if (file === undefined) return (await import('../../domain/conversations/everyday/index.js')).EVERYDAY;
  const conversations = parseConversations(await readBytes(file), file);
  return { name: `${basename(file)}@${digestOf(conversations)}`, conversations };
}

async function readBytes(file: string): Promise<Uint8Array> {
  try {
    const found = await stat(file);
    if (!found.isFile())
      throw new Error(`it is ${found.isDirectory() ? 'a folder' : 'not a plain file'}. Name a JSON Lines or CSV file.`);
    if (found.size > MAX_FILE_MEGABYTES * 1024 * 1024)
      throw new Error(`it is larger than ${MAX_FILE_MEGABYTES} MiB. Keep a sample of its rows.`);
    return await readFile(file);
  } catch (error) {
    const reason = READ_FAULTS[codeOf(error) ?? ''] ?? messageOf(error);
    throw new Refusal(`Cannot read the conversations file ${file}: ${reason}`, { cause: error });
  }
}
