import type { OpenModel } from '../../adapters/source/inspect.js';
import type { Store } from '../../adapters/store/store.js';
import { Refusal } from '../../domain/errors.js';
import type { JobLine } from '../../domain/job.js';
import {
  CONVERTER_VERSION,
  MODEL_FILE,
  partCountOf,
  partLayoutOf,
  type ArtifactManifest,
} from '../../domain/manifest.js';
import { Cursor } from './cursor.js';
import { loadKernels } from './ggml.js';
import { PartWriter, type Output } from './parts.js';
import { formatBytes, trackProgress } from './progress.js';
import { writePlan } from './tensors.js';

const COPY_BYTES = 4 * 2 ** 20;

export interface Destination {
  store: Store;
  /** The path of `libggml-base`. A ready GGUF needs none, so it is asked for only when needed. */
  ggmlLibrary: () => Promise<string>;
  onLine: (line: JobLine) => void;
}

/** Makes a model's artifact, going on from the parts that the store has. A refusal leaves nothing in the store. */
export async function convertModel(model: OpenModel, destination: Destination): Promise<ArtifactManifest> {
  const { source, recipe, inspection } = model;
  const { store, onLine } = destination;
  const { artifact, model: facts } = inspection;
  const log = (message: string): void => onLine({ type: 'log', message });

  const cursor = new Cursor(source);
  let produce: (output: Output) => Promise<void>;
  if (recipe.type === 'copy') produce = (output) => copyFile(recipe, cursor, output);
  else {
    const kernels = loadKernels(await destination.ggmlLibrary());
    produce = (output) => writePlan(recipe.plan, cursor, kernels, output);
  }
  const size = recipe.type === 'copy' ? recipe.size : recipe.plan.size;
  log(
    recipe.type === 'copy'
      ? `Copying ${source.label} as it is: ${formatBytes(size)} of ${facts.quantization}`
      : `Converting ${source.label} (${facts.architecture}, ${recipe.plan.tensors.length} tensors): ` +
          `${formatBytes(inspection.source_bytes)} to ${formatBytes(size)} of ${facts.quantization}`,
  );

  const started = performance.now();
  const upload = await store.begin(artifact, partLayoutOf(size));
  const kept = await store.listParts(upload);
  if (kept.length > 0) log(`Resuming with ${kept.length} of ${partCountOf(upload)} parts already stored`);
  const keptBytes = kept.reduce((sum, part) => sum + part.size, 0);
  const advance = trackProgress(keptBytes, size, onLine);
  const writer = new PartWriter(store, upload, kept, (part) => advance(part.size));
  try {
    await produce(writer);
    const { ref, revision } = inspection.source;
    const manifest: ArtifactManifest = {
      artifact,
      format: 'gguf',
      quantization: facts.quantization,
      converter_version: CONVERTER_VERSION,
      source: { type: ref.type, model: ref.type === 'hub' ? ref.repo : ref.path, revision },
      file: MODEL_FILE,
      size,
      parts: await writer.finish(),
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
  } finally {
    await cursor.close();
  }
}

async function copyFile({ file, size }: { file: string; size: number }, cursor: Cursor, output: Output): Promise<void> {
  const buffer = Buffer.allocUnsafe(COPY_BYTES);
  for (let position = 0; position < size; position += COPY_BYTES) {
    const block = buffer.subarray(0, size - position);
    if (!output.needs(position, block.length)) continue;
    await cursor.fill(block, file, position);
    await output.write(position, block);
  }
}
