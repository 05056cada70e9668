import { folderOf, parseS3Uri } from '../../../domain/artifact/s3-uri.js';
import { Bucket, type BucketOptions } from '../../store/s3/bucket.js';
import type { Release, Shelf } from './shelf.js';

/** For jobs that share no disk. */
export class BucketShelf implements Shelf {
  private readonly bucket: Bucket;
  private readonly root: string;

  constructor(uri: string, options: BucketOptions) {
    const { bucket, prefix } = parseS3Uri(uri);
    this.bucket = new Bucket(bucket, options);
    this.root = folderOf(prefix);
  }

  room(): Promise<number> {
    return Promise.resolve(Infinity);
  }

  async entries(): Promise<string[]> {
    const keys = (await this.bucket.keys(this.root)) ?? [];
    return [...new Set(keys.map((key) => key.slice(this.root.length).split('/')[0]!))];
  }

  async remove(entry: string): Promise<void> {
    await this.bucket.delete((await this.bucket.keys(`${this.root}${entry}/`)) ?? []);
  }

  async has(key: string): Promise<boolean> {
    return (await this.bucket.head(this.root + key)) !== undefined;
  }

  async read(key: string, into: Buffer): Promise<number> {
    const object = await this.bucket.open(this.root + key);
    let length = 0;
    for await (const chunk of object?.body ?? []) length += (chunk as Buffer).copy(into, length);
    return length;
  }

  write(key: string, bytes: Buffer): Promise<void> {
    return this.bucket.put(this.root + key, bytes, 'base');
  }

  /** Not every server has conditional writes. Two who ask at the same moment both get it, which costs one block. */
  async claim(key: string): Promise<Release | undefined> {
    const claim = `${key}.claim`;
    if (await this.has(claim)) return undefined;
    await this.write(claim, Buffer.from('claimed'));
    return () => this.bucket.delete([this.root + claim]);
  }
}
