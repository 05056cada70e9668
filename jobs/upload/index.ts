import { basename } from 'node:path';
import { DiskSource } from '../../adapters/source/disk.js';
import { sourceOptionsFrom } from '../../adapters/source/index.js';
import { withReader } from '../../adapters/source/reading.js';
import type { Source } from '../../adapters/source/source.js';
import { adapterConfigOf, openBase, refuseTwoModels } from '../../application/checkpoint/adapter/base.js';
import { mergedSource } from '../../application/checkpoint/adapter/merged-source.js';
import { namedBase } from '../../application/checkpoint/adapter/named-base.js';
import { findGguf } from '../../application/checkpoint/find-gguf.js';
import { Files, readHeader } from '../../application/checkpoint/read.js';
import { examine } from '../../application/checkpoint/recipe.js';
import { CONFIG_FILE } from '../../domain/artifact/manifest.js';
import { isForSafetensors, type Quantization } from '../../domain/artifact/quantization.js';
import { ADAPTER_CONFIG_FILE, ADAPTER_WEIGHTS_FILE, ONLY_A_PICKLE } from '../../domain/checkpoint/adapter/files.js';
import { Defect } from '../../domain/checkpoint/defect.js';
import { SETTINGS_FILES, VOCAB_FILE } from '../../domain/checkpoint/file-names.js';
import { INDEX_FILE, WEIGHTS_FILE } from '../../domain/checkpoint/safetensors.js';
import { Refusal } from '../../domain/support/errors.js';
import { refuseStrayLink } from './links.js';

export interface CheckpointFile {
  name: string;
  size: number;
  /** How much of its start `inspect` reads. */
  headBytes: number;
  /** Refuses a file that has changed since it was first seen. */
  read(start: number, size: number): Promise<Uint8Array<ArrayBuffer>>;
}

export interface LocalCheckpoint {
  name: string;
  files: CheckpointFile[];
  /** Of an adapter: the folder on this machine that its config names as its base, if it names one. */
  localBase?: () => Promise<string | undefined>;
}

/** Besides the weights, all that any way of converting reads. */
const SMALL_FILES = [CONFIG_FILE, VOCAB_FILE, ...SETTINGS_FILES];

/**
 * The files of a folder that a conversion may read, whichever engine it is for. It refuses a folder whose weights no
 * engine could have. The rest is for the server to judge, which knows the engine.
 */
export async function chooseFiles(path: string, quantization: Quantization): Promise<LocalCheckpoint> {
  const ref = { type: 'disk', path } as const;
  const options = sourceOptionsFrom({});
  const disk = await DiskSource.at(path, options);
  const { source, furthest } = watched(disk);
  const refuse = (error: unknown): never => {
    throw error instanceof Defect ? new Refusal(`Cannot use ${path}: ${error.message}`) : error;
  };
  const adapter = await adapterConfigOf(disk).catch(refuse);
  const names = await (adapter ? namesInAdapter(source) : namesInModel(source, quantization)).catch(refuse);

  const files: CheckpointFile[] = [];
  for (const name of new Set(names)) {
    const size = await withReader(disk.open(name), (reader) => Promise.resolve(reader.size));
    if (size === undefined) continue;
    await refuseStrayLink(disk.pathOf(name));
    const read: CheckpointFile['read'] = async (start, length) => {
      const bytes = new Uint8Array(length);
      await withReader(disk.open(name), (reader) => reader.read(start, bytes));
      return bytes;
    };
    files.push({ name, size, headBytes: furthest.get(name) ?? size, read });
  }
  if (!adapter) return { name: basename(path), files };
  const base = async (): Promise<string | undefined> => {
    await refuseTwoModels(disk, adapter);
    const named = namedBase(ref, adapter, options);
    if (named.type !== 'disk') return undefined;
    // A stranger may have written the name, so nothing of a model that the adapter does not fit may be sent.
    const opened = (await openBase(disk, { ref }, options))!;
    await mergedSource({ adapter: disk, ...opened, type: 'F32' }).finally(() => opened.base.close());
    return named.path;
  };
  return { name: basename(path), files, localBase: () => base().catch(refuse) };
}

async function namesInModel(source: Source, quantization: Quantization): Promise<string[]> {
  const gguf = source.gguf ?? (isForSafetensors(quantization) ? undefined : await findGguf(source, quantization));
  return gguf ? [...(await examine(source, quantization, [])).sizes.keys()] : namesInCheckpoint(source);
}

async function namesInCheckpoint(source: Source): Promise<string[]> {
  const files = new Files(source);
  await files.embedder(await files.config());
  await files.tensors();
  return [...files.sortedSizes().keys(), ...SMALL_FILES];
}

async function namesInAdapter(source: Source): Promise<string[]> {
  if (!(await readHeader(source, ADAPTER_WEIGHTS_FILE))) throw new Defect(ONLY_A_PICKLE);
  // Such a folder may be given as its own base.
  const isWholeToo = (await source.list())?.some((name) => name === WEIGHTS_FILE || name === INDEX_FILE);
  return [ADAPTER_CONFIG_FILE, ADAPTER_WEIGHTS_FILE, ...(isWholeToo ? await namesInCheckpoint(source) : SMALL_FILES)];
}

/** The source, and how far each of its files has been read. */
function watched(disk: Source): { source: Source; furthest: Map<string, number> } {
  const furthest = new Map<string, number>();
  const source: Source = {
    label: disk.label,
    gguf: disk.gguf,
    list: (folder) => disk.list(folder),
    pin: (files) => disk.pin(files),
    close: () => disk.close(),
    open: async (name) => {
      const reader = await disk.open(name);
      if (!reader) return undefined;
      const read = (position: number, into: Uint8Array): Promise<number> => {
        furthest.set(name, Math.max(furthest.get(name) ?? 0, position + into.length));
        return reader.read(position, into);
      };
      return { ...reader, read };
    },
  };
  return { source, furthest };
}
