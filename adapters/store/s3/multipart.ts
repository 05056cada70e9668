import { createHash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { Outage } from '../../../domain/support/errors.js';
import { MANIFEST_FILE, partCountOf, partRangeOf, type ArtifactPart } from '../../../domain/artifact/manifest.js';
import { sha256OfBytes } from '../../system/hashing.js';
import type { Upload } from '../store.js';
import type { Bucket, OpenUpload, StoredPart } from './bucket.js';

// S3 remembers a part's ETag, and most servers cannot be made to remember its SHA-256. So while an upload is open,
// empty objects under .slipway-partial/ARTIFACT/ say in their names, which one listing returns:
//   upload.TAG            this upload is ours
//   NUMBER.TAG.SHA256     the part that has this ETag and place has this hash
export const NOTES_FOLDER = '.slipway-partial/';

const NOTHING = new Uint8Array();
const CONFLICT_WAITS_MS = [50, 200, 800, 3000];

/** An artifact's model on its way to the keys that begin with `folder`. */
export class Multipart {
  private readonly key: string;
  private readonly notes: string;

  constructor(
    private readonly bucket: Bucket,
    private readonly folder: string,
    private readonly upload: Upload,
  ) {
    this.key = folder + upload.file;
    this.notes = `${folder}${NOTES_FOLDER}${upload.artifact}/`;
  }

  /** The upload's id. There is none if the model is whole, and an attempt died before it wrote the manifest. */
  async open(): Promise<string | undefined> {
    const notes = await this.bucket.keys(this.notes);
    if (!notes) await this.bucket.create();
    const [found] = notedAmong(await this.bucket.uploads(this.key), notes ?? []);
    if (found) return found.id;
    if (this.assembledParts(notes ?? []).length > 0 && (await this.isAssembled())) return undefined;

    const { id } = await this.bucket.createUpload(this.key, this.upload.artifact);
    await this.bucket.put(this.notes + uploadNote(id), NOTHING, this.upload.artifact);
    return id;
  }

  async putPart(number: number, data: Uint8Array): Promise<ArtifactPart> {
    const { size } = partRangeOf(this.upload, number);
    if (number < 1 || data.length !== size) throw new RangeError(`Part ${number} cannot have ${data.length} bytes.`);
    const { id, artifact } = this.upload;
    const sha256 = await sha256OfBytes(data);
    const etag = id && (await this.bucket.putPart({ key: this.key, id }, number, data, sha256));
    if (etag === undefined) {
      await this.letRivalFinish();
      throw this.closed();
    }
    await this.bucket.put(`${this.notes}${this.partNote({ number, etag })}.${sha256}`, NOTHING, artifact);
    return { number, size, sha256 };
  }

  async listParts(): Promise<ArtifactPart[]> {
    if (this.upload.id === undefined) return this.assembledParts((await this.bucket.keys(this.notes)) ?? []);
    return (await this.storedParts(this.upload.id)).map(({ number, sha256 }) => this.part(number, sha256));
  }

  /** Joins the parts, unless another attempt has, or a request of this one whose answer was lost. */
  async assemble(parts: ArtifactPart[]): Promise<void> {
    const { id, artifact } = this.upload;
    const count = partCountOf(this.upload);
    if (parts.length !== count || parts.some(({ number }, i) => number !== i + 1)) {
      throw new RangeError(`The manifest of ${artifact} does not list each of its ${count} parts.`);
    }
    if (id !== undefined) {
      const stored = (await this.storedParts(id)).filter(({ number, sha256 }) => parts[number - 1]?.sha256 === sha256);
      if (stored.length === count && (await this.bucket.completeUpload({ key: this.key, id }, stored))) return;
    }
    if (!(await this.isAssembled())) throw this.closed();
  }

  private async storedParts(id: string): Promise<(StoredPart & { sha256: string })[]> {
    const [parts, notes = []] = await Promise.all([
      this.bucket.parts({ key: this.key, id }),
      this.bucket.keys(this.notes),
    ]);
    const hashes = new Map(notes.map((key) => [key.slice(this.notes.length, -65), key.slice(-64)]));
    const known = new Map<number, StoredPart & { sha256: string }>();
    for (const part of parts) {
      const sha256 = hashes.get(this.partNote(part));
      if (sha256) known.set(part.number, { ...part, sha256 });
    }
    return [...known.values()].sort((a, b) => a.number - b.number);
  }

  /** Every part, if the notes name one hash for each, and else none. */
  private assembledParts(notes: string[]): ArtifactPart[] {
    const hashes = Array.from({ length: partCountOf(this.upload) }, () => new Set<string>());
    for (const key of notes) hashes[parseInt(key.slice(this.notes.length), 10) - 1]?.add(key.slice(-64));
    return hashes.every(({ size }) => size === 1) ? hashes.map(([sha256], i) => this.part(i + 1, sha256!)) : [];
  }

  private async isAssembled(): Promise<boolean> {
    const model = await this.bucket.head(this.key);
    return model?.artifact === this.upload.artifact && model.size === this.upload.size;
  }

  /** An attempt that has just joined the parts is about to write the manifest, which will serve this one too. */
  private async letRivalFinish(): Promise<void> {
    for (const wait of (await this.isAssembled()) ? CONFLICT_WAITS_MS : []) {
      if (await this.bucket.head(this.folder + MANIFEST_FILE)) return;
      await sleep(wait);
    }
  }

  private part(number: number, sha256: string): ArtifactPart {
    return { number, size: partRangeOf(this.upload, number).size, sha256 };
  }

  private partNote({ number, etag }: StoredPart): string {
    return `${number}.${tagOf(`${this.upload.partSize} ${etag}`)}`;
  }

  /** No refusal, which would make the caller delete what a rival is finishing. */
  private closed(): Outage {
    return new Outage(`The upload to s3://${this.bucket.name}/${this.key} was closed by something else.`);
  }
}

/** The uploads that Slipway opened. */
export function notedAmong(uploads: OpenUpload[], notes: string[]): OpenUpload[] {
  return uploads.filter(({ id }) => notes.some((key) => key.endsWith(`/${uploadNote(id)}`)));
}

function uploadNote(id: string): string {
  return `upload.${tagOf(id)}`;
}

function tagOf(text: string): string {
  return createHash('sha256').update(text).digest('hex').slice(0, 16);
}
