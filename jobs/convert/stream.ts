import { createHash } from 'node:crypto';
import type { OpenModel } from '../../application/checkpoint/inspect.js';
import { formatOf } from '../../application/checkpoint/recipe.js';
import type { Store, Upload } from '../../adapters/store/store.js';
import type { PinnedSource } from '../../domain/checkpoint/inspection.js';
import type { GgufCopy } from '../../domain/checkpoint/gguf-pieces.js';
import type { ConversionPlan } from '../../domain/checkpoint/plan.js';
import { Refusal } from '../../domain/support/errors.js';
import { formatBytes } from '../../domain/support/figures.js';
import type { JobLine } from '../../domain/artifact/convert-job.js';
import {
  CONVERTER_VERSION,
  MODEL_FILES,
  partCountOf,
  partLayoutOf,
  type ArtifactManifest,
} from '../../domain/artifact/manifest.js';
import { labelOf } from '../../domain/checkpoint/source.js';
import type { Source } from '../../adapters/source/source.js';
import { Cursor } from '../../adapters/source/cursor.js';
import { PartWriter, type Output } from './parts.js';
import { trackProgress } from './progress.js';
import { sideFilesOf } from './side-files.js';
import { writePlan } from './tensors.js';

const COPY_BYTES = 4 * 2 ** 20;

export interface Destination {
  store: Store;
  /** The path of `libggml-base`. A ready GGUF needs none, so it is asked for only when needed. */
  ggmlLibrary: () => Promise<string>;
  onLine: (line: JobLine) => void;
}

export interface Content {
  size: number;
  write: (output: Output) => Promise<void>;
  /** In place of those that the source gives. */
  sideFiles?: Map<string, Uint8Array>;
  /** A file that another program makes may differ from one attempt to the next, and two must not be spliced. */
  madeAgain?: boolean;
}

/** Makes the model's artifact by a plan, in one pass over the source. */
export async function streamPlan(
  model: OpenModel,
  plan: ConversionPlan,
  destination: Destination,
): Promise<ArtifactManifest> {
  const ggml = await destination.ggmlLibrary();
  const cursor = new Cursor(model.source);
  const write = (output: Output): Promise<void> => writePlan(plan, cursor, ggml, output);
  return storeModel(model, { size: plan.size, write }, destination).finally(() => cursor.close());
}

/** Makes the model's artifact from a finished GGUF file or its pieces, which need not be in the model's own source. */
export function streamCopy(
  model: OpenModel,
  from: GgufCopy & { source: Source; madeAgain?: boolean },
  destination: Destination,
): Promise<ArtifactManifest> {
  const cursor = new Cursor(from.source);
  const write = (output: Output): Promise<void> => copyFiles(from, cursor, output);
  return storeModel(model, { ...from, write }, destination).finally(() => cursor.close());
}

/** Goes on from the parts that the store has. A refusal leaves nothing in the store. */
export async function storeModel(
  model: OpenModel,
  { size, write, sideFiles, madeAgain }: Content,
  { store, onLine }: Destination,
): Promise<ArtifactManifest> {
  const { inspection } = model;
  const { artifact, model: facts } = inspection;
  const log = (message: string): void => onLine({ type: 'log', message });
  const started = performance.now();
  const format = formatOf(model.recipe);
  const begin = (): Promise<Upload> => store.begin(artifact, partLayoutOf(size), MODEL_FILES[format]);
  let upload = await begin();
  if (madeAgain) upload = await store.abort(upload).then(begin);
  const kept = await store.listParts(upload);
  if (kept.length > 0) log(`Resuming with ${kept.length} of ${partCountOf(upload)} parts already stored`);
  const keptBytes = kept.reduce((sum, part) => sum + part.size, 0);
  const advance = trackProgress(keptBytes, size, onLine);
  const writer = new PartWriter(store, upload, kept, (part) => advance(part.size));
  try {
    await write(writer);
    const files = [...(sideFiles ?? (await sideFilesOf(model)))];
    for (const [name, bytes] of files) await store.putFile(artifact, name, bytes);
    const { source } = inspection;
    const manifest: ArtifactManifest = {
      artifact,
      format,
      quantization: facts.quantization,
      converter_version: CONVERTER_VERSION,
      source: { ...originOf(source), ...(source.base && { base: originOf(source.base) }) },
      file: upload.file,
      size,
      parts: await writer.finish(),
      side_files: files.map(([name, bytes]) => ({
        name,
        size: bytes.length,
        sha256: createHash('sha256').update(bytes).digest('hex'),
      })),
    };
    await store.complete(upload, manifest);
    log(`Stored ${formatBytes(size)} in ${((performance.now() - started) / 1000).toFixed(1)} s`);
    return manifest;
  } catch (error) {
    await writer.settle();
    // A second attempt at the same artifact may have finished first, and closed the upload.
    const theirs = await store.manifest(artifact);
    if (theirs || error instanceof Refusal) await store.abort(upload);
    if (theirs) return theirs;
    throw error;
  }
}

function originOf({ ref, revision }: PinnedSource): ArtifactManifest['source'] {
  return { type: ref.type, model: labelOf(ref), revision };
}

async function copyFiles({ head, files }: GgufCopy, cursor: Cursor, output: Output): Promise<void> {
  await output.write(0, head);
  const buffer = Buffer.allocUnsafe(COPY_BYTES);
  let position = head.length;
  for (const { file, size, header } of files) {
    for (let from = header.length; from < size; from += COPY_BYTES) {
      const block = buffer.subarray(0, size - from);
      if (output.needs(position, block.length)) {
        await cursor.fill(block, file, from);
        await output.write(position, block);
      }
      position += block.length;
    }
  }
}
