import type { PinnedSource } from '../../domain/checkpoint/inspection.js';
import type { SourceRef } from '../../domain/checkpoint/source.js';
import { DiskSource } from './disk.js';
import type { Source, SourceOptions } from './source.js';

/** A network client is loaded only when needed, so that a job starts sooner. */
export async function openSource(ref: SourceRef, options: SourceOptions, earlier?: PinnedSource): Promise<Source> {
  if (ref.type === 'disk') return DiskSource.at(ref.path, options, earlier);
  if (ref.type === 's3') return (await import('./s3.js')).S3Source.at(ref, options);
  const { HubSource } = await import('./hub.js');
  return HubSource.at(ref, options, earlier);
}
