import { refuseUnlessAllowed } from '../../domain/access/allowed-sources.js';
import { Refusal } from '../../domain/support/errors.js';
import type { PinnedSource } from '../../domain/checkpoint/inspection.js';
import { folderOf, isPlainSegment, s3UriOf } from '../../domain/artifact/s3-uri.js';
import type { SourceRef } from '../../domain/checkpoint/source.js';
import { Bucket } from '../store/s3/bucket.js';
import { deletedCheckpoint } from './deleted.js';
import { digestOf } from './reading.js';
import { S3File, type Opened } from './s3-file.js';
import { runTokenizerFor, type Borrowed } from './run-tokenizer.js';
import type { Entry, FileReader, Source, SourceOptions } from './source.js';

type S3Ref = Extract<SourceRef, { type: 's3' }>;

/** The objects under a prefix, or one `.gguf` object. Every answer must be of the object as it was first seen. */
export class S3Source implements Source {
  readonly label: string;
  private readonly folder: string;
  private readonly marks = new Map<string, string>();

  private constructor(
    private readonly ref: S3Ref,
    private readonly bucket: Bucket,
    readonly gguf: string | undefined,
    private readonly borrowed?: Borrowed,
    private readonly allowed?: SourceOptions['allowed'],
  ) {
    this.label = s3UriOf(ref);
    this.folder = gguf ? ref.prefix.slice(0, -gguf.length) : folderOf(ref.prefix);
  }

  static async at(ref: S3Ref, options: SourceOptions): Promise<S3Source> {
    const { env = {}, stallSeconds, signal, allowed } = options;
    const bucket = new Bucket(ref.bucket, { env, stallSeconds, signal });
    try {
      // A listing first: unlike a HEAD, its failure names the cause.
      const keys = await bucket.keys(folderOf(ref.prefix), true);
      if (!keys) throw noBucket(ref);
      if (keys.length > 0) {
        const borrowed = await runTokenizerFor(ref, options, (prefix) => entriesInBucket({ ...ref, prefix }, options));
        return new S3Source(ref, bucket, undefined, borrowed);
      }
      const name = ref.prefix.split('/').at(-1)!;
      if (/\.gguf$/i.test(name) && (await bucket.head(ref.prefix)))
        return new S3Source(ref, bucket, name, undefined, allowed);
      const advice = 'Give the prefix that holds config.json, or a .gguf object.';
      throw deletedCheckpoint(s3UriOf(ref)) ?? new Refusal(`There is no checkpoint at ${s3UriOf(ref)}. ${advice}`);
    } catch (error) {
      bucket.close();
      throw error;
    }
  }

  async open(file: string, expect?: { start: number; end?: number }): Promise<FileReader | undefined> {
    if (!file.split('/').every(isPlainSegment)) return undefined;
    // The other pieces of a split model lie beside the object that was allowed.
    if (this.allowed && file !== this.gguf)
      refuseUnlessAllowed({ ...this.ref, prefix: this.folder + file }, this.allowed);
    const first = await this.request(file, expect?.start ?? 0, expect?.end);
    if (!first) return undefined;
    return new S3File(first, expect?.end !== undefined, {
      request: async (start, end) => (await this.request(file, start, end))!,
      faultOf: (error) => this.bucket.readFault(this.keyOf(file), error),
    });
  }

  async list(folder = ''): Promise<string[] | undefined> {
    const keys = await this.bucket.keys(this.folder + folderOf(folder), true);
    return keys
      ?.map((key) => key.slice(this.folder.length).replace(/\/$/, ''))
      .concat(folder ? [] : (this.borrowed?.files ?? []));
  }

  /** An ETag need not be a hash of the content, so it counts only together with its bucket and key. */
  pin(files: string[]): Promise<PinnedSource> {
    const marks = files.map((file) => [this.keyOf(file), this.marks.get(file)]);
    return Promise.resolve({ ref: this.ref, revision: digestOf([this.ref.bucket, marks]) });
  }

  close(): Promise<void> {
    return Promise.resolve(this.bucket.close());
  }

  private keyOf(file: string): string {
    return (this.borrowed?.files.includes(file) ? folderOf(this.borrowed.from) : this.folder) + file;
  }

  /** Undefined only for a file that has never been there. */
  private async request(file: string, start: number, end?: number): Promise<Opened | undefined> {
    const object = await this.bucket.open(this.keyOf(file), start, end);
    const mark = object && `${object.size} ${object.mark}`;
    if (mark !== undefined && !this.marks.has(file)) this.marks.set(file, mark);
    if (mark === this.marks.get(file)) return object && { ...object, end: Math.min(end ?? Infinity, object.size) };
    object?.body?.destroy();
    const deleted = !object && deletedCheckpoint(this.label);
    if (deleted) throw deleted;
    throw new Refusal(
      `s3://${this.ref.bucket}/${this.keyOf(file)} changed while it was being read. ` +
        'Submit it again once nothing is writing to it.',
    );
  }
}

export async function entriesInBucket(ref: S3Ref, { env = {}, stallSeconds, signal }: SourceOptions): Promise<Entry[]> {
  const bucket = new Bucket(ref.bucket, { env, stallSeconds, signal });
  const entries = await bucket.entries(folderOf(ref.prefix)).finally(() => bucket.close());
  if (!entries) throw noBucket(ref);
  return entries.filter(({ name }) => isPlainSegment(name));
}

function noBucket({ bucket }: S3Ref): Refusal {
  return new Refusal(`There is no bucket ${bucket}. Check its name, and AWS_ENDPOINT_URL.`);
}
