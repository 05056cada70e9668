import { Defect } from '../../domain/checkpoint/defect.js';
import { COMPRESSOR_VERSION } from '../../domain/checkpoint/safetensors-artifact/compression.js';
import { Refusal } from '../../domain/support/errors.js';
import { LLAMA_CPP_CONVERTER_VERSION } from '../../domain/checkpoint/fallback/plan.js';
import type { Inspection, ModelFacts, PinnedSource } from '../../domain/checkpoint/inspection.js';
import { CONVERTER_VERSION, MENDING_VERSION } from '../../domain/artifact/manifest.js';
import { isForSafetensors, type Quantization } from '../../domain/artifact/quantization.js';
import { labelOf, type SourceRef } from '../../domain/checkpoint/source.js';
import { openWithBase } from './adapter/base.js';
import { examine, formatOf, outputOf, type Recipe } from './recipe.js';
import type { ModelCheck } from '../../adapters/engine/engine.js';
import type { HubSource } from '../../adapters/source/hub.js';
import { digestOf } from '../../adapters/source/reading.js';
import { remembered } from '../../adapters/source/remembered.js';
import type { Source, SourceOptions } from '../../adapters/source/source.js';

export interface OpenModel {
  source: Source;
  inspection: Inspection;
  recipe: Recipe;
}

/** What the headers say, before a folder's files are hashed, which takes minutes for a large one. */
export type Outline = Omit<Inspection, 'source' | 'artifact'>;

interface InspectOptions extends SourceOptions {
  /** A model that none of these engines runs is refused. A job gives none, since its model has been inspected. */
  engines?: ModelCheck[];
  vet?: (outline: Outline) => Promise<unknown>;
}

/** Pins a source and plans its whole conversion, so that what cannot work is refused before any weights move. */
export async function inspectSource(
  ref: SourceRef,
  quantization: Quantization,
  options: InspectOptions,
): Promise<Inspection> {
  return withSource(
    ref,
    quantization,
    options,
    undefined,
    async (source: Source & Partial<Pick<HubSource, 'readableCommit'>>) => {
      const inspect = async (): Promise<Inspection> => (await openModel(source, ref, quantization, options)).inspection;
      const { readableCommit: commit } = source;
      if (!commit || !options.cacheDir) return inspect();
      const versions = [CONVERTER_VERSION, MENDING_VERSION, LLAMA_CPP_CONVERTER_VERSION, COMPRESSOR_VERSION];
      const engines = options.engines?.map(({ title }) => title) ?? [];
      const key = [options.endpoint, labelOf(ref), commit, quantization, ...engines, ...versions];
      return { ...(await remembered(options.cacheDir, key, inspect)), source: { ref, revision: commit } };
    },
  );
}

/** Keeps an inspected source open for `use`. One that was pinned before must still have the same content. */
export function withModel<T>(
  wanted: PinnedSource | { ref: SourceRef },
  quantization: Quantization,
  options: InspectOptions,
  use: (model: OpenModel) => Promise<T>,
): Promise<T> {
  const earlier = 'revision' in wanted ? wanted : undefined;
  return withSource(wanted.ref, quantization, options, earlier, async (source) => {
    const model = await openModel(source, wanted.ref, quantization, options);
    if (earlier && model.inspection.source.revision !== earlier.revision) {
      throw new Refusal(`${source.label} has changed since it was inspected. Submit it again once it is complete.`);
    }
    return use(model);
  });
}

async function withSource<T>(
  ref: SourceRef,
  quantization: Quantization,
  options: SourceOptions,
  earlier: PinnedSource | undefined,
  use: (source: Source) => Promise<T>,
): Promise<T> {
  options.signal?.throwIfAborted();
  const source = await openWithBase(ref, isForSafetensors(quantization) ? 'base' : 'F32', options, earlier);
  try {
    return await use(source);
  } catch (error) {
    throw error instanceof Defect ? new Refusal(`Cannot use ${source.label}: ${error.message}`) : error;
  } finally {
    await source.close();
  }
}

async function openModel(
  source: Source,
  ref: SourceRef,
  quantization: Quantization,
  { engines = [], vet }: InspectOptions,
): Promise<OpenModel> {
  const { recipe, model, sizes, mended } = await examine(source, quantization, engines);
  const source_bytes = [...sizes.values()].reduce((sum, size) => sum + size);
  const outline = { model, source_bytes, ...outputOf(recipe, source_bytes, ref) };
  await vet?.(outline);
  const pin = await source.pin([...sizes.keys()]);
  return { source, recipe, inspection: { source: pin, artifact: nameOf(pin, recipe, model, mended), ...outline } };
}

function nameOf({ ref, revision }: PinnedSource, recipe: Recipe, { quantization }: ModelFacts, mended = false): string {
  // Repos may share a mirror's ETags without sharing content. A folder's path says nothing about its files.
  const parts = [ref.type === 'hub' ? ref.repo : null, revision, formatOf(recipe), quantization, CONVERTER_VERSION];
  // A commit stands for all of a repo's files, where another revision stands for those that were read.
  if (recipe.type === 'copy' && ref.type === 'hub') parts.push(recipe.file);
  if (recipe.type === 'llama.cpp') parts.push(LLAMA_CPP_CONVERTER_VERSION);
  if (recipe.type === 'safetensors' && recipe.plan.compression) parts.push(COMPRESSOR_VERSION);
  if (mended) parts.push(MENDING_VERSION);
  return digestOf(parts).slice(0, 32);
}
