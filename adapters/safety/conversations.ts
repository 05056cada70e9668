import { basename } from 'node:path';
import { digestOf, parseConversations } from '../../domain/safety/conversations/file.js';
import type { ConversationSet } from '../../domain/safety/record.js';
import { readRowsFile } from './rows-file.js';

/** The built-in set, or the one in the file at this absolute path. */
export async function loadConversations(file?: string): Promise<ConversationSet> {
  if (file === undefined) return (await import('../../domain/safety/conversations/everyday/index.js')).EVERYDAY;
  const conversations = parseConversations(await readRowsFile(file, 'conversations'), file);
  return { name: `${basename(file)}@${digestOf(conversations)}`, conversations };
}
