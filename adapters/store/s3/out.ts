import { Refusal } from '../../../domain/support/errors.js';
import { parseJson } from '../../../domain/parsing/json.js';
import {
  artifactManifest,
  MANIFEST_FILE,
  MODEL_FILE_PREFIX,
  type ArtifactManifest,
  type ModelFile,
} from '../../../domain/artifact/manifest.js';
import { folderOf } from '../../../domain/artifact/s3-uri.js';
import type { Upload } from '../store.js';
import { notedAmong, NOTES_FOLDER } from './multipart.js';
import { S3Store, textOf } from './store.js';

/**
 * One artifact directly under a prefix that may hold other things too. It replaces only objects that Slipway wrote,
 * and an earlier result stays whole until the last part of the next has arrived.
 */
export class S3Out extends S3Store {
  private readonly sideFiles = new Map<string, Uint8Array>();

  /** Returns the side files that are left to write: a foreign one with the same bytes serves as it is. */
  async refuseForeign(file: ModelFile, sideFiles: Map<string, Uint8Array>): Promise<[string, Uint8Array][]> {
    const bucket = await this.bucket();
    const toWrite = new Map(sideFiles);
    for (const name of [MANIFEST_FILE, file, ...sideFiles.keys()]) {
      const key = this.folder() + name;
      const there = await bucket.head(key);
      if (!there || there.artifact) continue;
      const bytes = sideFiles.get(name);
      if (bytes?.length === there.size && (await bucket.get(key))?.equals(bytes)) toWrite.delete(name);
      else {
        const uri = `s3://${bucket.name}/${key}`;
        throw new Refusal(`${uri} exists, and Slipway did not write it. Move it, or give --out another prefix.`);
      }
    }
    return [...toWrite];
  }

  /** The manifest, if its model is there too. */
  async finished(artifact: string, file: ModelFile): Promise<ArtifactManifest | undefined> {
    const model = await (await this.bucket()).head(this.folder() + file);
    return model?.artifact === artifact ? this.manifest(artifact) : undefined;
  }

  /** The model file of the result that the next one would replace. */
  async earlierFile(): Promise<ModelFile | undefined> {
    return (await this.earlier())?.file;
  }

  override putFile(_artifact: string, name: string, bytes: Uint8Array): Promise<void> {
    this.sideFiles.set(name, bytes);
    return Promise.resolve();
  }

  override async complete(upload: Upload, manifest: ArtifactManifest): Promise<void> {
    const bucket = await this.bucket();
    const folder = this.folder();
    const { artifact } = upload;
    const toWrite = await this.refuseForeign(upload.file, this.sideFiles);
    const earlier = await this.earlier();
    if (earlier && earlier.artifact !== artifact) {
      await bucket.delete([folder + MANIFEST_FILE]);
      const otherFormat = earlier.file === upload.file ? [] : [{ name: earlier.file }];
      for (const { name } of [...earlier.side_files, ...otherFormat]) {
        if ((await bucket.head(folder + name))?.artifact === earlier.artifact) await bucket.delete([folder + name]);
      }
    }
    await (await this.multipart(upload)).assemble(manifest.parts);
    for (const [name, bytes] of toWrite) await bucket.put(folder + name, bytes, artifact);
    await bucket.put(folder + MANIFEST_FILE, textOf(manifest), artifact);
    await this.dropUploads();
  }

  override async remove(artifact: string): Promise<void> {
    await this.dropUploads(artifact);
  }

  protected override folder(): string {
    return folderOf(this.location.prefix);
  }

  /** Of one artifact, or of every conversion that was given up here. */
  protected override async dropUploads(artifact = ''): Promise<void> {
    const bucket = await this.bucket();
    const notes = (await bucket.keys(this.folder() + NOTES_FOLDER + folderOf(artifact))) ?? [];
    const uploads = await bucket.uploads(this.folder() + MODEL_FILE_PREFIX);
    for (const upload of notedAmong(uploads, notes)) await bucket.abortUpload(upload);
    await bucket.delete(notes);
  }

  private async earlier(): Promise<ArtifactManifest | undefined> {
    return artifactManifest.safeParse(parseJson(String(await this.getFile('', MANIFEST_FILE)))).data;
  }
}
