import { randomBytes } from 'node:crypto';
import { Outage, Refusal } from '../../../domain/support/errors.js';
import { parseJson } from '../../../domain/parsing/json.js';
import {
  artifactManifest,
  MANIFEST_FILE,
  MODEL_FILE_PREFIX,
  MODEL_FILES,
  type ArtifactManifest,
  type ModelFile,
  type ArtifactPart,
  type PartLayout,
} from '../../../domain/artifact/manifest.js';
import { folderOf, type S3Location } from '../../../domain/artifact/s3-uri.js';
import type { Store, Upload } from '../store.js';
import type { Bucket, BucketOptions } from './bucket.js';
import { Multipart, NOTES_FOLDER } from './multipart.js';

const ARTIFACT_NAME = /^[0-9a-f]{32}$/;
const SWEEPS = 5;
/** Less than Temporal waits before it gives a silent worker's clean-up to another. */
const ANSWER_HOLDS_MS = 7000;

/** Keeps each artifact under `prefix/ARTIFACT/`, and touches no other key. */
export class S3Store implements Store {
  private opened: Promise<Bucket> | undefined;
  private checked = false;

  constructor(
    protected readonly location: S3Location,
    private readonly options: BucketOptions,
  ) {}

  uri(artifact: string): string {
    return `s3://${this.location.bucket}/${this.folder(artifact)}`.slice(0, -1);
  }

  async manifest(artifact: string): Promise<ArtifactManifest | undefined> {
    const bytes = await this.getFile(artifact, MANIFEST_FILE);
    // A damaged manifest vouches for nothing, and the next conversion replaces it.
    const manifest = bytes && artifactManifest.safeParse(parseJson(bytes.toString())).data;
    return manifest?.artifact === artifact ? manifest : undefined;
  }

  async list(): Promise<string[]> {
    const bucket = await this.bucket();
    const root = folderOf(this.location.prefix);
    // Developers' uploads, which have a key for each part, sort after every artifact's hex digits.
    const stored = (await bucket.keys(root, false, `${root}g`)) ?? [];
    const keys = [...stored, ...(await bucket.uploads(root)).map(({ key }) => key)];
    const names = keys.map((key) => key.slice(root.length, key.indexOf('/', root.length)));
    return [...new Set(names)].filter((name) => ARTIFACT_NAME.test(name)).sort();
  }

  /** It changes only what it sees. So a bucket that is missing, or was never writable, is no obstacle. */
  async remove(artifact: string, isWanted = () => Promise.resolve(true)): Promise<void> {
    const folder = this.folder(artifact);
    const bucket = await this.bucket();
    // A request of a job that was just killed may still land.
    for (let sweep = 0; sweep < SWEEPS; sweep++) {
      const keys = await bucket.keys(folder);
      if (!keys) return;
      const uploads = await bucket.uploads(folder + MODEL_FILE_PREFIX).catch((error: unknown) => {
        // `begin` lists uploads before it opens one, so credentials that may not list them have opened none.
        if (error instanceof Refusal && keys.length === 0) return [];
        throw error;
      });
      if (keys.length + uploads.length === 0) return;
      if (
        !(await this.deleteIf(
          isWanted,
          keys.filter((key) => key === folder + MANIFEST_FILE),
        ))
      )
        return;
      for (const upload of uploads) await bucket.abortUpload(upload);
      if (!(await this.deleteIf(isWanted, keys))) return;
    }
    throw new Outage(`Cannot remove ${this.uri(artifact)}: something is still writing there.`);
  }

  /** Goes through the life of an artifact of one byte. */
  async check(willWrite?: (artifact: string) => Promise<void>): Promise<void> {
    if (this.checked) return;
    const artifact = randomBytes(16).toString('hex');
    await this.manifest(artifact);
    await willWrite?.(artifact);
    try {
      await this.listParts(await this.begin(artifact, { size: 1, partSize: 1 }, MODEL_FILES.gguf));
    } catch (error) {
      await this.remove(artifact).catch(() => undefined);
      throw error;
    }
    await this.remove(artifact);
    this.checked = true;
  }

  async putFile(artifact: string, name: string, bytes: Uint8Array): Promise<void> {
    await (await this.bucket()).put(this.folder(artifact) + name, bytes, artifact);
  }

  async getFile(artifact: string, name: string): Promise<Buffer | undefined> {
    return (await this.bucket()).get(this.folder(artifact) + name);
  }

  async readModel(
    { artifact, file }: ArtifactManifest,
    start: number,
    size: number,
    signal?: AbortSignal,
  ): Promise<Buffer> {
    const bucket = await this.bucket();
    return (await bucket.get(this.folder(artifact) + file, start, start + size, signal)) ?? Buffer.alloc(0);
  }

  async begin(artifact: string, { size, partSize }: PartLayout, file: ModelFile): Promise<Upload> {
    const upload = { artifact, file, size, partSize };
    return { ...upload, id: await (await this.multipart(upload)).open() };
  }

  async putPart(upload: Upload, number: number, data: Uint8Array): Promise<ArtifactPart> {
    return (await this.multipart(upload)).putPart(number, data);
  }

  async listParts(upload: Upload): Promise<ArtifactPart[]> {
    return (await this.multipart(upload)).listParts();
  }

  async complete(upload: Upload, manifest: ArtifactManifest): Promise<void> {
    const { artifact } = upload;
    await (await this.multipart(upload)).assemble(manifest.parts);
    await (await this.bucket()).put(this.folder(artifact) + MANIFEST_FILE, textOf(manifest), artifact);
    await this.dropUploads(artifact);
  }

  async abort({ artifact }: Pick<Upload, 'artifact'>): Promise<void> {
    await ((await this.manifest(artifact)) ? this.dropUploads(artifact) : this.remove(artifact));
  }

  /**
   * A copy that was made again has the same keys and ETags, so S3 cannot be asked to spare it. Instead no request, and
   * no retry of one, goes out on an old answer.
   */
  private async deleteIf(isWanted: () => Promise<boolean>, keys: string[]): Promise<boolean> {
    const bucket = await this.bucket();
    for (;;) {
      const askedAt = Date.now();
      const expiry = AbortSignal.timeout(ANSWER_HOLDS_MS);
      if (!(await isWanted())) return false;
      // After a freeze, this runs before any timer does.
      if (Date.now() - askedAt >= ANSWER_HOLDS_MS) continue;
      await bucket.delete(keys, expiry).catch((error: unknown) => {
        throw expiry.aborted
          ? new Outage(`Deleting from s3://${bucket.name} takes too long.`, { cause: error })
          : error;
      });
      return true;
    }
  }

  /** What the artifact's keys begin with. */
  protected folder(artifact: string): string {
    if (!ARTIFACT_NAME.test(artifact)) throw new Refusal(`${JSON.stringify(artifact)} is not an artifact's name.`);
    return `${folderOf(this.location.prefix)}${artifact}/`;
  }

  /** The SDK takes a while to load, so only a process that asks something of S3 does. */
  protected bucket(): Promise<Bucket> {
    return (this.opened ??= import('./bucket.js').then(({ Bucket }) => new Bucket(this.location.bucket, this.options)));
  }

  protected async multipart(upload: Upload): Promise<Multipart> {
    return new Multipart(await this.bucket(), this.folder(upload.artifact), upload);
  }

  protected async dropUploads(artifact: string): Promise<void> {
    const bucket = await this.bucket();
    const folder = this.folder(artifact);
    for (const upload of await bucket.uploads(folder + MODEL_FILE_PREFIX)) await bucket.abortUpload(upload);
    await bucket.delete((await bucket.keys(folder + NOTES_FOLDER)) ?? []);
  }
}

export function textOf(manifest: ArtifactManifest): Buffer {
  return Buffer.from(`${JSON.stringify(manifest, null, 2)}\n`);
}
