import { isAbsolute } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Refusal } from '../../domain/errors.js';
import { FolderStore } from './folder.js';
import type { Store } from './store.js';

export type { Store, Upload } from './store.js';

/** `uri` is a `file://` URL or an absolute path. */
export function createStore(uri: string): Store {
  if (uri.startsWith('file://')) return new FolderStore(fileURLToPath(uri));
  if (isAbsolute(uri)) return new FolderStore(uri);
  throw new Refusal(`${uri} is not a store that Slipway can use. Give a folder's absolute path or file:// URL.`);
}
