import { createHash } from 'node:crypto';
import { constants } from 'node:fs';
import { mkdir, open, readFile, rename, rm, writeFile, type FileHandle } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { codeOf, Refusal } from '../../domain/support/errors.js';
import { parseJson } from '../../domain/parsing/json.js';
import { artifactManifest, MANIFEST_FILE, type ArtifactManifest } from '../../domain/artifact/manifest.js';
import { hashStretches } from '../system/hashing.js';
import { Damaged, isDamaged } from './damaged.js';
import type { Store } from './store.js';

export interface FetchOptions {
  signal?: AbortSignal;
  /** In bytes of the model file. */
  onProgress?: (done: number, total: number) => void;
}

interface PlacedPart {
  number: number;
  start: number;
  size: number;
  sha256: string;
}

const BYTES_AT_ONCE = 64 * 2 ** 20;
const MAX_PARTS_AT_ONCE = 8;

/**
 * Returns a folder with the artifact's files, each checked against the manifest: `folder`, or a folder store's own,
 * uncopied. A second call keeps the parts that still match, and asks nothing of the store if they all do.
 */
export async function fetchArtifact(
  store: Store,
  artifact: string,
  folder: string,
  options: FetchOptions = {},
): Promise<string> {
  if (!store.readModel) {
    await checkArtifact(store, artifact, options.signal);
    return fileURLToPath(store.uri(artifact)).replace(/\/$/, '');
  }
  if (await isWholeCopy(folder, artifact, options.signal)) return folder;
  const uri = store.uri(artifact);
  const manifest = await manifestOf(store, artifact);
  const sideFiles = await sideFilesOf(uri, manifest, (name) => store.getFile(artifact, name));

  try {
    await mkdir(folder, { recursive: true });
    await rm(join(folder, MANIFEST_FILE), { force: true });
    await download(store, manifest, join(folder, manifest.file), options);
    for (const [name, bytes] of sideFiles) await writeFile(join(folder, name), bytes, { flush: true });
    const draft = join(folder, `${MANIFEST_FILE}.tmp`);
    await writeFile(draft, JSON.stringify(manifest), { flush: true });
    await rename(draft, join(folder, MANIFEST_FILE));
    return folder;
  } catch (error) {
    if (codeOf(error) !== 'ENOSPC' && codeOf(error) !== 'EDQUOT') throw error;
    throw new Refusal(`Cannot fetch ${uri}: the disk of ${folder} is full. Free some space, and try again.`);
  }
}

/** Reads all of the artifact where it is stored, and throws `Damaged` unless it matches its manifest. */
export async function checkArtifact(store: Store, artifact: string, signal?: AbortSignal): Promise<void> {
  const uri = store.uri(artifact);
  const manifest = await manifestOf(store, artifact);
  await sideFilesOf(uri, manifest, (name) => store.getFile(artifact, name));
  if (!store.readModel) return checkModelIn(fileURLToPath(uri), uri, manifest, signal);
  await eachPart(manifest, { signal }, async (part) => void (await readPart(store, manifest, part, signal)));
}

async function manifestOf(store: Store, artifact: string): Promise<ArtifactManifest> {
  const manifest = await store.manifest(artifact);
  if (!manifest) throw new Damaged(store.uri(artifact), `it has no ${MANIFEST_FILE}`);
  return manifest;
}

async function sideFilesOf(
  uri: string,
  { side_files }: ArtifactManifest,
  read: (name: string) => Promise<Buffer | undefined>,
): Promise<Map<string, Buffer>> {
  const files = new Map<string, Buffer>();
  for (const { name, sha256 } of side_files) {
    const bytes = name === basename(name) ? await read(name) : undefined;
    if (!bytes || sha256Of(bytes) !== sha256) throw mismatch(uri, JSON.stringify(name));
    files.set(name, bytes);
  }
  return files;
}

async function isWholeCopy(folder: string, artifact: string, signal?: AbortSignal): Promise<boolean> {
  const read = (name: string): Promise<Buffer | undefined> => readFile(join(folder, name)).catch(() => undefined);
  const manifest = artifactManifest.safeParse(parseJson(String(await read(MANIFEST_FILE)))).data;
  if (manifest?.artifact !== artifact) return false;
  const checking = sideFilesOf(folder, manifest, read).then(() => checkModelIn(folder, folder, manifest, signal));
  return !(await isDamaged(checking));
}

async function checkModelIn(
  folder: string,
  uri: string,
  manifest: ArtifactManifest,
  signal?: AbortSignal,
): Promise<void> {
  const file = await open(join(folder, manifest.file)).catch((error: unknown) => {
    throw codeOf(error) === 'ENOENT' ? new Damaged(uri, `it has no ${manifest.file}`) : error;
  });
  try {
    const parts = placedParts(manifest);
    const stretches = parts.map(({ start, size }) => ({ fd: file.fd, start, size }));
    const hashes = await hashStretches('sha256', stretches, signal);
    const wrong = parts.find(({ sha256 }, index) => sha256 !== hashes[index]);
    if (wrong) throw mismatch(uri, `part ${wrong.number} of ${manifest.file}`);
    if ((await file.stat()).size !== manifest.size) throw new Damaged(uri, `${manifest.file} has the wrong length`);
  } finally {
    await file.close();
  }
}

async function readPart(
  store: Store,
  manifest: ArtifactManifest,
  part: PlacedPart,
  signal?: AbortSignal,
): Promise<Buffer> {
  const bytes = await store.readModel!(manifest, part.start, part.size, signal);
  if (sha256Of(bytes) === part.sha256) return bytes;
  throw mismatch(store.uri(manifest.artifact), `part ${part.number} of ${manifest.file}`);
}

async function download(store: Store, manifest: ArtifactManifest, path: string, options: FetchOptions): Promise<void> {
  const file = await open(path, constants.O_RDWR | constants.O_CREAT);
  try {
    const earlierBytes = (await file.stat()).size;
    await eachPart(manifest, options, async (part) => {
      const { start, size } = part;
      if (start < earlierBytes && (await holds(file, part))) return;
      const bytes = await readPart(store, manifest, part, options.signal);
      for (let at = 0; at < size;) at += (await file.write(bytes, at, size - at, start + at)).bytesWritten;
    });
    await file.truncate(manifest.size);
    await file.sync();
  } finally {
    await file.close();
  }
}

/** Several at once. After a failure it starts no more, and waits for those under way. */
async function eachPart(
  manifest: ArtifactManifest,
  { signal, onProgress }: FetchOptions,
  work: (part: PlacedPart) => Promise<void>,
): Promise<void> {
  const waiting = placedParts(manifest);
  const lanes = Math.min(MAX_PARTS_AT_ONCE, Math.ceil(BYTES_AT_ONCE / (waiting[0]?.size ?? 1)));
  let done = 0;
  const lane = async (): Promise<void> => {
    try {
      for (let part; (part = waiting.shift());) {
        signal?.throwIfAborted();
        await work(part);
        done += part.size;
        onProgress?.(done, manifest.size);
      }
    } finally {
      waiting.length = 0;
    }
  };
  for (const result of await Promise.allSettled(Array.from({ length: lanes }, lane))) {
    if (result.status === 'rejected') throw result.reason;
  }
}

function placedParts({ parts }: ArtifactManifest): PlacedPart[] {
  let end = 0;
  return parts.map((part) => ({ ...part, start: (end += part.size) - part.size }));
}

async function holds(file: FileHandle, { start, size, sha256 }: PlacedPart): Promise<boolean> {
  const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(size), 0, size, start);
  return bytesRead === size && sha256Of(buffer) === sha256;
}

function sha256Of(data: Uint8Array): string {
  return createHash('sha256').update(data).digest('hex');
}

function mismatch(uri: string, what: string): Damaged {
  return new Damaged(uri, `${what} does not match its SHA-256`);
}
