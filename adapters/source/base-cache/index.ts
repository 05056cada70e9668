import type { BaseCache } from '../../../domain/artifact/convert-job.js';
import { isS3Uri } from '../../../domain/artifact/s3-uri.js';
import type { PinnedSource } from '../../../domain/checkpoint/inspection.js';
import { labelOf } from '../../../domain/checkpoint/source.js';
import { messageOf } from '../../../domain/support/errors.js';
import { formatBytes } from '../../../domain/support/figures.js';
import { digestOf } from '../reading.js';
import type { FileReader, Source, SourceOptions } from '../source.js';
import { Blocks } from './blocks.js';
import { admit, entryNameOf } from './entries.js';
import { FolderShelf } from './folder.js';
import type { Shelf } from './shelf.js';

export interface CacheUse {
  /** Asked only once a base's weights are read. */
  cache: () => BaseCache | undefined | Promise<BaseCache | undefined>;
  log: (message: string) => void;
}

/**
 * A base on the Hub or in a bucket, whose weights go through the cache. A file is served from there only after the
 * origin has opened it for this very source, so the cache gives nobody what their own credentials cannot read.
 */
export class CachedBase implements Source {
  readonly label: string;
  /** Of the weights files that the origin has opened. */
  private readonly sizes = new Map<string, number>();
  private enter: (() => Promise<Blocks | undefined>) | undefined;
  private blocks: Promise<Blocks | undefined> | undefined;

  constructor(
    private readonly origin: Source,
    private readonly options: SourceOptions,
  ) {
    this.label = origin.label;
  }

  /** Call it once every header has been read. `spare` is the disk that the conversion itself needs. */
  useCache(use: CacheUse, spare: number): void {
    this.enter = () => this.enterCache(use, spare);
  }

  async open(file: string, expect?: { start: number; end?: number }): Promise<FileReader | undefined> {
    const size = this.sizes.get(file);
    const blocks = size !== undefined && (await (this.blocks ??= this.enter?.()));
    if (blocks) return { size, read: (position, into) => blocks.read(file, position, into), close: async () => {} };
    const reader = await this.origin.open(file, expect);
    if (!this.enter && reader?.size !== undefined && file.endsWith('.safetensors')) this.sizes.set(file, reader.size);
    return reader;
  }

  list(): Promise<string[] | undefined> {
    return this.origin.list();
  }

  pin(files: string[]): Promise<PinnedSource> {
    return this.origin.pin(files);
  }

  async close(): Promise<void> {
    await (await this.blocks?.catch(() => undefined))?.close();
    await this.origin.close();
  }

  private async enterCache({ cache: findCache, log }: CacheUse, spare: number): Promise<Blocks | undefined> {
    const { origin, sizes, options, label } = this;
    const cache = await findCache();
    if (!cache) return undefined;
    // By the weights alone, since which of its other files count depends on the adapter.
    const { ref, revision } = await origin.pin([...sizes.keys()].sort());
    if (ref.type === 's3' && isS3Uri(cache.location)) return undefined;
    const bytes = [...sizes.values()].reduce((sum, size) => sum + size);
    const entry = entryNameOf(digestOf([ref.type === 'hub' && options.endpoint, labelOf(ref), revision]), bytes);
    try {
      const shelf = await shelfOf(cache, options);
      const room = Math.min(cache.size, await shelf.room(spare));
      if (await admit(shelf, entry, room)) {
        log(`Reading ${label} through the cache in ${cache.location}`);
        return new Blocks(origin, sizes, shelf, entry, { ...options, log });
      }
      const limit = room === cache.size ? 'base_cache.size is' : 'the disk can spare';
      log(`Reading ${label} without the cache: it takes ${formatBytes(bytes)}, and ${limit} ${formatBytes(room)}`);
    } catch (error) {
      options.signal?.throwIfAborted();
      log(`Reading ${label} without the cache: ${messageOf(error)}`);
    }
    return undefined;
  }
}

async function shelfOf({ location, min_free_disk }: BaseCache, options: SourceOptions): Promise<Shelf> {
  if (!isS3Uri(location)) return new FolderShelf(location, min_free_disk);
  // With no signal, so that a job which is stopped still lets go of its claims.
  const { env = {}, stallSeconds } = options;
  return new (await import('./bucket.js')).BucketShelf(location, { env, stallSeconds });
}
