import { json } from 'node:stream/consumers';
import { refuseUnlessAllowed } from '../../domain/access/allowed-sources.js';
import { folderOf } from '../../domain/artifact/s3-uri.js';
import type { PinnedSource } from '../../domain/checkpoint/inspection.js';
import { labelOf } from '../../domain/checkpoint/source.js';
import { Outage, Refusal, rootMessageOf } from '../../domain/support/errors.js';
import { NOT_SENT, PART_BYTES, rangeOfPart } from '../../domain/upload/parts.js';
import { FILE_LIST, type UploadedFile, type UploadRef } from '../../domain/upload/stored.js';
import { createUploadStore } from '../upload/index.js';
import type { UploadStore } from '../upload/store.js';
import { digestOf } from './reading.js';
import { S3File, type Opened } from './s3-file.js';
import type { FileReader, Source, SourceOptions } from './source.js';

/** A folder or `.gguf` file that was sent to the server, read from its parts in the store. It never changes. */
export class UploadSource implements Source {
  readonly label: string;
  readonly gguf: string | undefined;

  private constructor(
    private readonly ref: UploadRef,
    private readonly store: UploadStore,
    private readonly files: Map<string, UploadedFile>,
    private readonly signal: AbortSignal | undefined,
  ) {
    this.label = labelOf(ref);
    this.gguf = /\.gguf$/i.test(ref.name) && files.has(ref.name) ? ref.name : undefined;
  }

  static async at(ref: UploadRef, { env = {}, allowed, ...options }: SourceOptions): Promise<UploadSource> {
    // An adapter's own files may name it too.
    if (allowed) refuseUnlessAllowed(ref, allowed);
    if (!options.store) throw new Refusal(`Only a server can read ${labelOf(ref)}. Give the folder itself.`);
    const store = createUploadStore(options.store, { env, ...options });
    try {
      const body = (await store.open(ref.id, FILE_LIST))?.body;
      if (!body) throw new Refusal(`${labelOf(ref)} has been removed. Submit the folder again.`);
      const files = (await json(body)) as UploadedFile[];
      return new UploadSource(ref, store, new Map(files.map((file) => [file.name, file])), options.signal);
    } catch (error) {
      store.close?.();
      throw error;
    }
  }

  open(name: string, expect?: { start: number; end?: number }): Promise<FileReader | undefined> {
    const file = this.files.get(name);
    return Promise.resolve(
      file &&
        new S3File({ size: file.size, start: 0, end: 0, body: undefined }, expect?.end !== undefined, {
          request: (start, end) => this.request(file, start, end),
          faultOf: (error) => {
            this.signal?.throwIfAborted();
            return new Outage(`Cannot read ${name} of ${this.label}: ${rootMessageOf(error)}.`);
          },
        }),
    );
  }

  list(folder = ''): Promise<string[]> {
    const prefix = folderOf(folder);
    const below = [...this.files.keys()].filter((name) => name.startsWith(prefix));
    return Promise.resolve([...new Set(below.map((name) => prefix + name.slice(prefix.length).split('/')[0]))]);
  }

  /** The server checked each part against its hash, so the same files have the same revision in any upload. */
  pin(files: string[]): Promise<PinnedSource> {
    const digests = files.map((name) => [this.gguf ? '' : name, this.files.get(name)?.digest]);
    return Promise.resolve({ ref: this.ref, revision: digestOf(digests) });
  }

  close(): Promise<void> {
    return Promise.resolve(this.store.close?.());
  }

  /** As far as the end of the part that `start` is in. */
  private async request({ name, size, folder }: UploadedFile, start: number, wantedEnd = size): Promise<Opened> {
    this.signal?.throwIfAborted();
    const number = Math.floor(start / PART_BYTES) + 1;
    const part = rangeOfPart(size, number);
    const end = Math.min(wantedEnd, part.start + part.size);
    const stretch = await this.store.open(folder, String(number), start - part.start, end - part.start);
    if (!stretch?.body) throw new Refusal(`Part ${number} of ${name} in ${this.label} ${NOT_SENT}`);
    return { size, start: part.start + stretch.start, end, body: stretch.body };
  }
}
