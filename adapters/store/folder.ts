import { randomUUID } from 'node:crypto';
import { constants } from 'node:fs';
import { mkdir, open, readdir, readFile, rename, rm, stat, statfs, writeFile, type FileHandle } from 'node:fs/promises';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { codeOf, Refusal } from '../../domain/support/errors.js';
import {
  artifactManifest,
  MANIFEST_FILE,
  MODEL_FILES,
  partCountOf,
  partRangeOf,
  type ArtifactManifest,
  type ModelFile,
  type ArtifactPart,
  type PartLayout,
} from '../../domain/artifact/manifest.js';
import { hashStretches, sha256OfBytes } from '../system/hashing.js';
import type { Store, Upload } from './store.js';

const ARTIFACT_NAME = /^[0-9a-f]{32}$/;
/** A line of `number sha256` for each part written. It exists while the upload is open. */
const JOURNAL_FILE = 'parts.log';
const STAT_BLOCK_BYTES = 512;
/** `.bin-ARTIFACT-ID`: a deleter's own folder, which it moves the artifact into. */
const BIN = '.bin-';

/** Writes each part at its place in the final file, so completing an upload copies nothing. */
export class FolderStore implements Store {
  private flushing = false;

  constructor(private readonly root: string) {}

  uri(artifact: string): string {
    return pathToFileURL(this.path(artifact)).href;
  }

  async manifest(artifact: string): Promise<ArtifactManifest | undefined> {
    const text = await unlessMissing(readFile(this.path(artifact, MANIFEST_FILE), 'utf8'));
    if (text === undefined) return undefined;
    try {
      return artifactManifest.parse(JSON.parse(text));
    } catch {
      // A damaged manifest vouches for nothing, and the next conversion replaces it.
      return undefined;
    }
  }

  async list(): Promise<string[]> {
    const names = (await unlessMissing(readdir(this.root))) ?? [];
    return names.filter((name) => ARTIFACT_NAME.test(name)).sort();
  }

  /** The bin is made before the question, and `begin` takes every bin away, so a late move has nowhere to go. */
  async remove(artifact: string, isWanted = () => Promise.resolve(true)): Promise<void> {
    const folder = this.path(artifact);
    const bin = join(this.root, `${BIN}${artifact}-${randomUUID()}`);
    // A disk that is too full for a bin must still be cleared.
    const hasBin = await mkdir(bin).then(
      () => true,
      () => false,
    );
    if (!(await isWanted())) return removeTree(bin);
    if (hasBin) await unlessMissing(rename(folder, join(bin, artifact)));
    else for (const path of [join(folder, MANIFEST_FILE), folder]) await removeTree(path);
    await this.removeBins(artifact);
  }

  async laterWrite(artifact: string): Promise<string | undefined> {
    const written = (file: string): Promise<number | undefined> =>
      unlessMissing(stat(this.path(artifact, file)).then(({ mtimeMs }) => mtimeMs));
    const model = (await written(MODEL_FILES.gguf)) ?? (await written(MODEL_FILES.safetensors));
    return model && model > ((await written(MANIFEST_FILE)) ?? Infinity) ? String(model) : undefined;
  }

  async putFile(artifact: string, name: string, bytes: Uint8Array): Promise<void> {
    await this.writing(async () => {
      const draft = this.path(artifact, `${randomUUID()}.tmp`);
      await withFile(draft, 'wx', async (file) => {
        await file.writeFile(bytes);
        await file.sync();
      });
      await rename(draft, this.path(artifact, name));
    });
  }

  getFile(artifact: string, name: string): Promise<Buffer | undefined> {
    return unlessMissing(readFile(this.path(artifact, name)));
  }

  async begin(artifact: string, layout: PartLayout, name: ModelFile): Promise<Upload> {
    const upload = { artifact, file: name, size: layout.size, partSize: layout.partSize };
    try {
      await this.writing(async () => {
        await this.removeBins(artifact);
        await mkdir(this.path(artifact), { recursive: true });
        await writeFile(this.path(artifact, JOURNAL_FILE), '', { flag: 'a' });
        await withFile(this.path(artifact, upload.file), constants.O_RDWR | constants.O_CREAT, async (file) => {
          await this.checkRoom(layout.size - (await file.stat()).blocks * STAT_BLOCK_BYTES);
          await file.truncate(layout.size);
        });
      });
    } catch (error) {
      if (error instanceof Refusal) await this.abort(upload).catch(() => undefined);
      throw error;
    }
    return upload;
  }

  async putPart(upload: Upload, number: number, data: Uint8Array): Promise<ArtifactPart> {
    const { start, size } = partRangeOf(upload, number);
    if (number < 1 || data.length !== size) throw new RangeError(`Part ${number} cannot have ${data.length} bytes.`);
    const sha256 = await sha256OfBytes(data);
    // Neither file is created here, so a job that wakes after a removal leaves nothing behind.
    await this.writing(() =>
      withFile(this.path(upload.artifact, JOURNAL_FILE), constants.O_WRONLY | constants.O_APPEND, async (journal) => {
        await withFile(this.path(upload.artifact, upload.file), 'r+', async (file) => {
          for (let at = 0; at < size;) at += (await file.write(data, at, size - at, start + at)).bytesWritten;
          await journal.write(`\n${number} ${sha256}`);
          await this.flushUnlessBusy(file);
        });
      }),
    );
    return { number, size, sha256 };
  }

  /** Parts are not flushed one by one, so after a power cut the journal may be ahead. Each is checked instead. */
  async listParts(upload: Upload): Promise<ArtifactPart[]> {
    const journal = await unlessMissing(readFile(this.path(upload.artifact, JOURNAL_FILE), 'utf8'));
    if (!journal) return [];
    const recorded = new Map([...journal.matchAll(/^(\d+) (\w{64})$/gm)].map(([, n, hash]) => [Number(n), hash]));
    const numbers = Array.from({ length: partCountOf(upload) }, (_, i) => i + 1).filter((n) => recorded.has(n));
    const hashes = await withFile(this.path(upload.artifact, upload.file), 'r', ({ fd }) =>
      hashStretches(
        'sha256',
        numbers.map((number) => ({ fd, ...partRangeOf(upload, number) })),
      ),
    );
    return numbers
      .map((number, i) => ({ number, size: partRangeOf(upload, number).size, sha256: hashes[i]! }))
      .filter(({ number, sha256 }) => sha256 === recorded.get(number));
  }

  async complete(upload: Upload, manifest: ArtifactManifest): Promise<void> {
    const { artifact } = upload;
    if (manifest.parts.length !== partCountOf(upload) || manifest.parts.some(({ number }, i) => number !== i + 1)) {
      throw new RangeError(`The manifest of ${artifact} does not list each of its ${partCountOf(upload)} parts.`);
    }
    await this.writing(async () => {
      await withFile(this.path(artifact, upload.file), 'r+', (file) => file.sync());
      await this.putFile(artifact, MANIFEST_FILE, Buffer.from(`${JSON.stringify(manifest, null, 2)}\n`));
      for (const folder of [this.path(artifact), this.root]) await withFile(folder, 'r', (file) => file.sync());
      await rm(this.path(artifact, JOURNAL_FILE), { force: true });
    });
  }

  async abort({ artifact }: Pick<Upload, 'artifact'>): Promise<void> {
    if (await this.manifest(artifact)) await rm(this.path(artifact, JOURNAL_FILE), { force: true });
    else await this.remove(artifact, async () => !(await this.manifest(artifact)));
  }

  private async removeBins(artifact: string): Promise<void> {
    const names = (await unlessMissing(readdir(this.root))) ?? [];
    for (const name of names) if (name.startsWith(BIN + artifact)) await removeTree(join(this.root, name));
  }

  /** The file is sparse until its parts arrive, so a disk that is too small would otherwise show only as it fills. */
  private async checkRoom(needed: number): Promise<void> {
    const disk = await statfs(this.root).catch(() => undefined);
    // Some network file systems report no size at all.
    if (!disk?.blocks || needed <= disk.bavail * disk.bsize) return;
    const sizes = `${Math.ceil(needed / 1e6)} MB more are needed and ${Math.floor((disk.bavail * disk.bsize) / 1e6)} MB are free`;
    throw new Refusal(
      `Cannot write to ${this.root}: the disk is too full. ${sizes}. Free some space, or choose a folder on another disk.`,
    );
  }

  /** Keeps the disk at work while other parts are made, which leaves little for `complete` to wait for. */
  private async flushUnlessBusy(file: FileHandle): Promise<void> {
    if (this.flushing) return;
    this.flushing = true;
    await file.datasync().finally(() => (this.flushing = false));
  }

  private path(artifact: string, file = ''): string {
    if (!ARTIFACT_NAME.test(artifact)) throw new Refusal(`${JSON.stringify(artifact)} is not an artifact's name.`);
    return join(this.root, artifact, file);
  }

  private async writing(work: () => Promise<void>): Promise<void> {
    try {
      await work();
    } catch (error) {
      const advice = WRITE_FAULTS[codeOf(error) ?? ''];
      throw advice ? new Refusal(`Cannot write to ${this.root}: ${advice}`) : error;
    }
  }
}

const WRITE_FAULTS: Record<string, string> = {
  ENOSPC: 'the disk is full. Free some space, or choose a folder on another disk.',
  EDQUOT: 'the disk quota is used up. Free some space, or choose a folder on another disk.',
  EFBIG: 'the model is larger than a file there may be. Choose a folder on another disk.',
  EACCES: 'permission denied. Choose a folder that this user may write to.',
  EROFS: 'the file system is read-only. Choose another folder.',
  ENOTDIR: 'it is not a folder. Choose another path.',
  ENOENT: 'the unfinished artifact was deleted while it was being written. Convert the model again.',
};

async function withFile<T>(path: string, flags: string | number, use: (file: FileHandle) => Promise<T>): Promise<T> {
  const file = await open(path, flags);
  try {
    return await use(file);
  } finally {
    await file.close();
  }
}

function removeTree(path: string): Promise<void> {
  return unlessMissing(rm(path, { recursive: true, force: true, maxRetries: 3 }));
}

async function unlessMissing<T>(reading: Promise<T>): Promise<T | undefined> {
  try {
    return await reading;
  } catch (error) {
    if (codeOf(error) === 'ENOENT' || codeOf(error) === 'ENOTDIR') return undefined;
    throw error;
  }
}
