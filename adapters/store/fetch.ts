import { createHash } from 'node:crypto';
import { constants } from 'node:fs';
import { mkdir, open, readFile, rename, rm, writeFile, type FileHandle } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { codeOf, Refusal } from '../../domain/errors.js';
import { parseJson } from '../../domain/json.js';
import { artifactManifest, MANIFEST_FILE, type ArtifactManifest } from '../../domain/manifest.js';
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
 * uncopied. A second call keeps the parts that the first one got, and asks nothing of the store if it got them all.
 */
export async function fetchArtifact(
  store: Store,
  artifact: string,
  folder: string,
  options: FetchOptions = {},
): Promise<string> {
  if (store.readModel && (await fetchedInto(folder)) === artifact) return folder;
  const uri = store.uri(artifact);
  const manifest = await store.manifest(artifact);
  if (!manifest) throw new Refusal(`${uri} has no ${MANIFEST_FILE}, so it is no artifact. Submit the model again.`);

  const sideFiles = new Map<string, Buffer>();
  for (const { name, sha256 } of manifest.side_files) {
    const bytes = name === basename(name) ? await store.getFile(artifact, name) : undefined;
    if (!bytes || sha256Of(bytes) !== sha256) throw damaged(uri, JSON.stringify(name));
    sideFiles.set(name, bytes);
  }
  if (!store.readModel) return checkInPlace(uri, manifest, options);

  try {
    await mkdir(folder, { recursive: true });
    await rm(join(folder, MANIFEST_FILE), { force: true });
    await download(store, artifact, manifest, join(folder, manifest.file), options);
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

async function fetchedInto(folder: string): Promise<string | undefined> {
  const text = await readFile(join(folder, MANIFEST_FILE), 'utf8').catch(() => '');
  return artifactManifest.safeParse(parseJson(text)).data?.artifact;
}

async function checkInPlace(uri: string, manifest: ArtifactManifest, options: FetchOptions): Promise<string> {
  const folder = fileURLToPath(uri).replace(/\/$/, '');
  const file = await open(join(folder, manifest.file)).catch((error: unknown) => {
    throw codeOf(error) === 'ENOENT' ? damaged(uri, manifest.file) : error;
  });
  try {
    await eachPart(manifest, options, async (part) => {
      if (!(await holds(file, part))) throw damaged(uri, `part ${part.number} of ${manifest.file}`);
    });
    return folder;
  } finally {
    await file.close();
  }
}

async function download(
  store: Store,
  artifact: string,
  manifest: ArtifactManifest,
  path: string,
  options: FetchOptions,
): Promise<void> {
  const file = await open(path, constants.O_RDWR | constants.O_CREAT);
  try {
    const earlierBytes = (await file.stat()).size;
    await eachPart(manifest, options, async (part) => {
      const { start, size } = part;
      if (start < earlierBytes && (await holds(file, part))) return;
      const bytes = await store.readModel!(manifest, start, size, options.signal);
      if (sha256Of(bytes) !== part.sha256)
        throw damaged(store.uri(artifact), `part ${part.number} of ${manifest.file}`);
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
  let end = 0;
  const waiting = manifest.parts.map((part) => ({ ...part, start: (end += part.size) - part.size }));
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

async function holds(file: FileHandle, { start, size, sha256 }: PlacedPart): Promise<boolean> {
  const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(size), 0, size, start);
  return bytesRead === size && sha256Of(buffer) === sha256;
}

function sha256Of(data: Uint8Array): string {
  return createHash('sha256').update(data).digest('hex');
}

function damaged(uri: string, what: string): Refusal {
  return new Refusal(
    `${uri} is damaged: ${what} does not match its SHA-256. Delete its ${MANIFEST_FILE}, and submit the model again.`,
  );
}
