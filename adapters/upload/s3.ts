import type { S3Location } from '../../domain/artifact/s3-uri.js';
import type { Bucket, BucketOptions } from '../store/s3/bucket.js';
import type { Stretch, UploadStore } from './store.js';

export class S3Uploads implements UploadStore {
  private opened: Bucket | undefined;

  constructor(
    private readonly location: S3Location,
    private readonly options: BucketOptions,
  ) {}

  /** An upload begins with a listing, so this is where a missing bucket is made. */
  async list(folder: string): Promise<string[]> {
    const bucket = await this.bucket();
    const keys = await bucket.keys(this.key(folder));
    if (!keys) await bucket.create();
    return (keys ?? []).map((key) => key.slice(this.key(folder).length));
  }

  async put(folder: string, file: string, bytes: Uint8Array): Promise<void> {
    await (await this.bucket()).put(this.key(folder, file), bytes, folder);
  }

  async open(folder: string, file: string, start?: number, end?: number): Promise<Stretch | undefined> {
    return (await this.bucket()).open(this.key(folder, file), start, end);
  }

  async remove(folder: string): Promise<void> {
    const bucket = await this.bucket();
    await bucket.delete((await bucket.keys(this.key(folder))) ?? []);
  }

  close(): void {
    this.opened?.close();
  }

  private key(folder: string, file = ''): string {
    return `${this.location.prefix}/${folder}/${file}`;
  }

  /** The SDK takes a while to load, so only a process that asks something of S3 does. */
  private async bucket(): Promise<Bucket> {
    const { Bucket } = await import('../store/s3/bucket.js');
    return (this.opened ??= new Bucket(this.location.bucket, this.options));
  }
}
