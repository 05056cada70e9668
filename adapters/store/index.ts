import { isAbsolute } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Refusal } from '../../domain/support/errors.js';
import { isS3Uri, parseS3Uri } from '../../domain/artifact/s3-uri.js';
import { FolderStore } from './folder.js';
import { S3Store } from './s3/store.js';
import type { Store } from './store.js';

export type { Store, Upload } from './store.js';

/** `uri` is `s3://bucket/prefix`, a `file://` URL or an absolute path. `env` has the AWS and proxy variables. */
export function createStore(uri: string, env: NodeJS.ProcessEnv = process.env): Store {
  if (isS3Uri(uri)) return new S3Store(parseS3Uri(uri), { env });
  if (uri.startsWith('file://')) return new FolderStore(fileURLToPath(uri));
  if (isAbsolute(uri)) return new FolderStore(uri);
  throw new Refusal(`${uri} is not a store that Slipway can use. Give s3://bucket/prefix or a folder's absolute path.`);
}
