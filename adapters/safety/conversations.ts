import { createRequire } from 'node:module';
import { basename } from 'node:path';
import { digestOf, readConversations } from '../../domain/safety/conversations/file.js';
import type { ConversationSet } from '../../domain/safety/record.js';
import { rowsFile } from './rows-file.js';

/**
 * Model-written, with invented people, and so ordered that any first part is a fair sample. Scores compare only within
 * one version, so any change to the text or the order needs a new name.
 */
const BUILT_IN = 'everyday-v1';

/** The built-in set, or the one in the file at this absolute path. */
export async function loadConversations(file?: string): Promise<ConversationSet> {
  const path = file ?? createRequire(import.meta.url).resolve('#data/conversations.jsonl');
  const conversations = await readConversations(await rowsFile(path, 'conversations'), path);
  return { name: file === undefined ? BUILT_IN : `${basename(file)}@${digestOf(conversations)}`, conversations };
}
