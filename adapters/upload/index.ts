import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { folderOf, isS3Uri, parseS3Uri } from '../../domain/artifact/s3-uri.js';
import type { BucketOptions } from '../store/s3/bucket.js';
import { FolderUploads } from './folder.js';
import { S3Uploads } from './s3.js';
import { UPLOADS_FOLDER, type UploadStore } from './store.js';

/** `store` is the URI of the artifacts' store, which every server, worker and job can reach. */
export function createUploadStore(store: string, options: BucketOptions): UploadStore {
  if (!isS3Uri(store)) return new FolderUploads(join(fileURLToPath(store), UPLOADS_FOLDER));
  const { bucket, prefix } = parseS3Uri(store);
  return new S3Uploads({ bucket, prefix: folderOf(prefix) + UPLOADS_FOLDER }, options);
}
