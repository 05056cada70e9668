import { randomUUID } from 'node:crypto';
import { constants, existsSync, fstatSync, type BigIntStats } from 'node:fs';
import { mkdir, open, readdir, readFile, realpath, rename, stat, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { isUnder, notAllowed, refuseUnlessAllowed } from '../../domain/access/allowed-sources.js';
import { codeOf, messageOf, Outage, Refusal } from '../../domain/support/errors.js';
import type { PinnedSource } from '../../domain/checkpoint/inspection.js';
import { hashStretches } from '../system/hashing.js';
import { deletedCheckpoint } from './deleted.js';
import { snapshotIn } from './hub-cache.js';
import { digestOf, sha256Of, withReader } from './reading.js';
import { runTokenizerFor, type Borrowed } from './run-tokenizer.js';
import type { Entry, FileReader, Source, SourceOptions } from './source.js';

/** A file's times are this coarse at worst, so a younger file could change again and keep them. */
const SETTLING_MS = 2000;
/** A larger file is hashed in stretches of this size, so that several cores can share it. */
const STRETCH_BYTES = 16 * 2 ** 20;

/** The hashes under way, by their files' stamps. A run's adapters are inspected at once, and share a base. */
const hashing = new Map<string, Promise<string>>();

interface DiskReader extends FileReader {
  readonly size: number;
  readonly fd: number;
}

/** A folder, or one `.gguf` file. Every read checks that its file is still as it was first seen. */
export class DiskSource implements Source {
  private readonly seen = new Map<string, { stamp: string; settled: boolean }>();
  private readonly folder: string;

  private constructor(
    readonly label: string,
    /** The file's name, when the source is a single GGUF file. */
    readonly gguf: string | undefined,
    private readonly options: SourceOptions,
    private readonly earlier: PinnedSource | undefined,
    private readonly borrowed?: Borrowed,
  ) {
    this.folder = gguf ? dirname(label) : label;
  }

  static async at(path: string, options: SourceOptions, earlier?: PinnedSource): Promise<DiskSource> {
    const stats = await stat(path).catch((error: unknown) => {
      if (!isMissing(error)) throw unreadable(path, error);
      const advice = "Give a checkpoint's folder or a .gguf file that the worker can see.";
      throw deletedCheckpoint(path) ?? new Refusal(`${path} does not exist. ${advice}`);
    });
    await refuseLinkOutside(path, options);
    if (stats.isDirectory()) {
      const borrowed = await runTokenizerFor({ type: 'disk', path }, options, (each) =>
        entriesOnDisk(each, { ...options, allowed: null }),
      );
      return new DiskSource(await snapshotIn(path), undefined, options, earlier, borrowed);
    }
    if (stats.isFile() && /\.gguf$/i.test(path)) return new DiskSource(path, basename(path), options, earlier);
    throw new Refusal(`${path} is neither a folder nor a .gguf file. Give the folder that holds config.json.`);
  }

  async open(file: string): Promise<DiskReader | undefined> {
    const path = this.pathOf(file);
    const { allowed } = this.options;
    // The other pieces of a split model lie beside the path that was allowed.
    if (allowed && this.gguf && file !== this.gguf) refuseUnlessAllowed({ type: 'disk', path }, allowed);
    await refuseLinkOutside(path, this.options);
    // Without O_NONBLOCK, opening a named pipe would wait for ever.
    const handle = await open(path, constants.O_RDONLY | constants.O_NONBLOCK).catch((error: unknown) => {
      if (!isMissing(error)) throw unreadable(path, error);
      if (this.seen.has(file)) throw this.changed(file);
    });
    if (!handle) return undefined;
    const stats = await handle.stat({ bigint: true });
    if (!stats.isFile()) {
      await handle.close();
      throw new Refusal(`${path} is not a regular file. Save the checkpoint again.`);
    }
    const settled = Date.now() - Number(stats.ctimeMs) > SETTLING_MS;
    const first = this.seen.get(file) ?? { stamp: stampOf(stats), settled };
    this.seen.set(file, first);

    const read = async (position: number, into: Uint8Array): Promise<number> => {
      this.options.signal?.throwIfAborted();
      let filled = 0;
      while (filled < into.length) {
        const { bytesRead } = await handle
          .read(into, filled, into.length - filled, position + filled)
          .catch((error) => {
            throw unreadable(path, error);
          });
        if (bytesRead === 0) break;
        filled += bytesRead;
      }
      if (stampOf(fstatSync(handle.fd, { bigint: true })) !== first.stamp) throw this.changed(file);
      return filled;
    };
    return { size: Number(stats.size), fd: handle.fd, read, close: () => handle.close() };
  }

  async list(folder = ''): Promise<string[] | undefined> {
    const path = join(this.folder, folder);
    await refuseLinkOutside(path, this.options);
    return (await readdir(path).catch(() => undefined))
      ?.map((name) => join(folder, name))
      .concat(folder ? [] : (this.borrowed?.files ?? []));
  }

  async pin(files: string[]): Promise<PinnedSource> {
    const seen = files.map((file) => this.seen.get(file)!);
    const stamp = seen.every(({ settled }) => settled) ? digestOf([files, seen]) : undefined;
    if (stamp && stamp === this.earlier?.stamp) return this.earlier;

    const hashes: string[][] = [];
    for (const file of files) hashes.push([this.gguf ? '' : file, await this.hashOf(file)]);
    return { ref: { type: 'disk', path: this.label }, revision: digestOf(hashes), ...(stamp && { stamp }) };
  }

  async close(): Promise<void> {}

  pathOf(file: string): string {
    return join(this.borrowed?.files.includes(file) ? this.borrowed.from : this.folder, file);
  }

  private async hashOf(file: string): Promise<string> {
    const { stamp, settled } = this.seen.get(file)!;
    if (!settled) return this.knownOrNewHashOf(file);
    while (hashing.has(stamp)) {
      // Whoever began it may be cancelled.
      const hash = await hashing.get(stamp)!.catch(() => undefined);
      this.options.signal?.throwIfAborted();
      if (hash) return hash;
    }
    const hash = this.knownOrNewHashOf(file).finally(() => hashing.delete(stamp));
    hashing.set(stamp, hash);
    return hash;
  }

  private async knownOrNewHashOf(file: string): Promise<string> {
    const { stamp, settled } = this.seen.get(file)!;
    const { cacheDir } = this.options;
    // One entry a path, so a folder that is overwritten every day does not make the cache grow.
    const entry = cacheDir && settled ? join(cacheDir, digestOf(this.pathOf(file))) : undefined;
    const [knownStamp, known] = entry ? (await readFile(entry, 'utf8').catch(() => '')).split(' ') : [];
    if (knownStamp === stamp && known?.length === 64) return known;

    const hash = (await withReader(this.open(file), (reader) => this.hashContent(file, reader)))!;
    // Without the cache, hashing is only slower.
    if (entry) await remember(entry, `${stamp} ${hash}`).catch(() => undefined);
    return hash;
  }

  private async hashContent(file: string, reader: DiskReader): Promise<string> {
    const { fd, size } = reader;
    if (size <= STRETCH_BYTES) return sha256Of(reader);
    const { signal } = this.options;
    const starts = Array.from({ length: Math.ceil(size / STRETCH_BYTES) }, (_, i) => i * STRETCH_BYTES);
    const stretches = starts.map((start) => ({ fd, start, size: STRETCH_BYTES }));
    const hashes = await hashStretches('blake3', stretches, signal).catch((error: unknown) => {
      throw signal?.aborted ? error : unreadable(this.pathOf(file), error);
    });
    // Even an empty read checks that the file has not changed.
    await reader.read(0, new Uint8Array());
    return digestOf(hashes);
  }

  private changed(file: string): Refusal {
    const path = this.pathOf(file);
    const deleted = !existsSync(path) && deletedCheckpoint(this.label);
    if (deleted) return deleted;
    return new Refusal(`${path} changed while it was being read. Submit it again once nothing is writing to it.`);
  }
}

/** Empty for what is no folder. */
export async function entriesOnDisk(folder: string, options: SourceOptions): Promise<Entry[]> {
  await refuseLinkOutside(folder, options);
  const names = await readdir(folder).catch((error: unknown) => {
    if (!isMissing(error)) throw unreadable(folder, error);
    return [];
  });
  // Unlike the time of modification, rsync cannot carry this one over from the original.
  const entryOf = async (name: string): Promise<Entry> => {
    const stats = await stat(join(folder, name)).catch(() => undefined);
    return { name, changedAt: stats?.isFile() ? stats.ctimeMs : undefined };
  };
  return Promise.all(names.map(entryOf));
}

async function refuseLinkOutside(path: string, { allowed }: SourceOptions): Promise<void> {
  if (!allowed) return;
  const [target, ...roots] = await Promise.all([path, ...allowed].map((each) => realpath(each).catch(() => undefined)));
  if (
    target === undefined ||
    isUnder(
      target,
      roots.filter((root) => root !== undefined),
    )
  )
    return;
  throw notAllowed(`${path}, a link that leads elsewhere,`, allowed);
}

async function remember(entry: string, text: string): Promise<void> {
  const draft = `${entry}.${randomUUID()}`;
  await mkdir(dirname(entry), { recursive: true });
  await writeFile(draft, text);
  await rename(draft, entry);
}

function stampOf({ dev, ino, size, mtimeNs, ctimeNs }: BigIntStats): string {
  return [dev, ino, size, mtimeNs, ctimeNs].join(':');
}

function isMissing(error: unknown): boolean {
  return codeOf(error) === 'ENOENT' || codeOf(error) === 'ENOTDIR';
}

function unreadable(path: string, error: unknown): Error {
  const code = codeOf(error) ?? messageOf(error);
  // A network file system's troubles may pass.
  if (['EIO', 'ESTALE', 'ETIMEDOUT', 'EMFILE'].includes(code)) return new Outage(`Cannot read ${path} (${code}).`);
  return new Refusal(`Cannot read ${path} (${code}). Check that the user who runs Slipway may read it.`);
}
