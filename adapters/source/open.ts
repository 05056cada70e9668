import type { PinnedSource } from '../../domain/checkpoint/inspection.js';
import type { FolderRef, SourceRef } from '../../domain/checkpoint/source.js';
import { DiskSource, entriesOnDisk } from './disk.js';
import type { Entry, Source, SourceOptions } from './source.js';

/** A network client is loaded only when needed, so that a job starts sooner. */
export async function openSource(ref: SourceRef, options: SourceOptions, earlier?: PinnedSource): Promise<Source> {
  if (ref.type === 'upload') return (await import('./upload.js')).UploadSource.at(ref, options);
  if (ref.type === 'disk') return DiskSource.at(ref.path, options, earlier);
  if (ref.type === 's3') return (await import('./s3.js')).S3Source.at(ref, options);
  const { HubSource } = await import('./hub.js');
  return HubSource.at(ref, options, earlier);
}

/** What is right under a folder or a prefix. Empty if there is none. */
export async function entriesOf(ref: FolderRef, options: SourceOptions): Promise<Entry[]> {
  if (ref.type === 'disk') return entriesOnDisk(ref.path, options);
  return (await import('./s3.js')).entriesInBucket(ref, options);
}
