import { Defect } from '../../domain/checkpoint/defect.js';
import { COMPRESSOR_VERSION } from '../../domain/checkpoint/safetensors-artifact/compression.js';
import { Refusal } from '../../domain/support/errors.js';
import { LLAMA_CPP_CONVERTER_VERSION } from '../../domain/checkpoint/fallback/plan.js';
import type { Inspection, ModelFacts, PinnedSource } from '../../domain/checkpoint/inspection.js';
import { CONVERTER_VERSION, MENDING_VERSION, MERGE_VERSION } from '../../domain/artifact/manifest.js';
import { isForSafetensors, type Quantization } from '../../domain/artifact/quantization.js';
import { labelOf, type SourceRef } from '../../domain/checkpoint/source.js';
import { changed, openBase, type WantedModel } from './adapter/base.js';
import { mergedSource } from './adapter/merged-source.js';
import { examine, formatOf, outlineOf, type Recipe } from './recipe.js';
import type { ModelCheck } from '../../adapters/engine/engine.js';
import type { CacheUse } from '../../adapters/source/base-cache/index.js';
import type { HubSource } from '../../adapters/source/hub.js';
import { openSource } from '../../adapters/source/open.js';
import { digestOf } from '../../adapters/source/reading.js';
import { remembered } from '../../adapters/source/remembered.js';
import type { Source, SourceOptions } from '../../adapters/source/source.js';

/** Raise it when inspecting the same source would give other facts, so that those remembered are not used. */
const FACTS_VERSION = 2;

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
  /** For whoever will read the weights of an adapter's base. */
  bases?: CacheUse;
}

/** Pins a source and plans its whole conversion, so that what cannot work is refused before any weights move. */
export function inspectSource(
  ref: SourceRef,
  quantization: Quantization,
  options: InspectOptions & { base?: SourceRef },
): Promise<Inspection> {
  const wanted = { ref, base: options.base && { ref: options.base } };
  return withSource(wanted, options, async (source: Source & Partial<Pick<HubSource, 'readableCommit'>>) => {
    const inspect = (): Promise<Inspection> =>
      withMerged(source, wanted, quantization, options, ({ inspection }) => Promise.resolve(inspection));
    const { readableCommit: commit } = source;
    if (!commit || !options.cacheDir || wanted.base) return inspect();
    const versions = [
      FACTS_VERSION,
      CONVERTER_VERSION,
      MENDING_VERSION,
      LLAMA_CPP_CONVERTER_VERSION,
      COMPRESSOR_VERSION,
    ];
    const engines = options.engines?.map(({ title }) => title) ?? [];
    const key = [options.endpoint, labelOf(ref), commit, quantization, ...engines, ...versions];
    const found = await remembered(options.cacheDir, key, inspect);
    return { ...found, source: { ...found.source, ref } };
  });
}

/** Keeps an inspected source open for `use`. One that was pinned before must still have the same content. */
export function withModel<T>(
  wanted: WantedModel,
  quantization: Quantization,
  options: InspectOptions,
  use: (model: OpenModel) => Promise<T>,
): Promise<T> {
  return withSource(wanted, options, (source) =>
    withMerged(source, wanted, quantization, options, async (model) => {
      const { revision, base } = model.inspection.source;
      if (!('revision' in wanted)) return use(model);
      if (revision !== wanted.revision) {
        const { isFallbackRevision } = await import('./fallback.js');
        if (!(await isFallbackRevision(source, quantization, wanted.revision))) throw changed(source.label);
      }
      if (wanted.base && base?.revision !== wanted.base.revision) throw changed(labelOf(wanted.base.ref));
      return use(model);
    }),
  );
}

async function withSource<T>(
  wanted: WantedModel,
  options: SourceOptions,
  use: (source: Source) => Promise<T>,
): Promise<T> {
  options.signal?.throwIfAborted();
  const source = await openSource(wanted.ref, options, 'revision' in wanted ? wanted : undefined);
  try {
    return await use(source);
  } catch (error) {
    throw error instanceof Defect ? new Refusal(`Cannot use ${source.label}: ${error.message}`) : error;
  } finally {
    await source.close();
  }
}

/** Gives `use` the source's own model, or for an adapter the one that merging it into its base makes. */
async function withMerged<T>(
  source: Source,
  wanted: WantedModel,
  quantization: Quantization,
  options: InspectOptions,
  use: (model: OpenModel) => Promise<T>,
): Promise<T> {
  const opened = await openBase(source, wanted, options);
  if (!opened) return use(await openModel(source, wanted.ref, quantization, options));
  try {
    const type = isForSafetensors(quantization) ? 'base' : 'F32';
    const merged = await mergedSource({ adapter: source, ...opened, type });
    const model = await openModel(merged, wanted.ref, quantization, options);
    const { artifact_bytes, scratch_bytes } = model.inspection;
    if (options.bases) opened.base.useCache?.(options.bases, artifact_bytes + scratch_bytes);
    return await use(model);
  } finally {
    await opened.base.close();
  }
}

async function openModel(
  source: Source,
  ref: SourceRef,
  quantization: Quantization,
  { engines = [], vet }: InspectOptions,
): Promise<OpenModel> {
  const { recipe, model, sizes, mended } = await examine(source, quantization, engines);
  const outline = outlineOf({ recipe, model, sizes }, source, ref);
  await vet?.(outline);
  const pin = await source.pin([...sizes.keys()]);
  return { source, recipe, inspection: { source: pin, artifact: nameOf(pin, recipe, model, mended), ...outline } };
}

function nameOf(
  { ref, revision, base }: PinnedSource,
  recipe: Recipe,
  { quantization, kind }: ModelFacts,
  mended = false,
): string {
  // Repos may share a mirror's ETags without sharing content. A folder's path says nothing about its files.
  const parts = [ref.type === 'hub' ? ref.repo : null, revision, formatOf(recipe), quantization, CONVERTER_VERSION];
  // A commit stands for all of a repo's files, where another revision stands for those that were read.
  if (recipe.type === 'copy' && ref.type === 'hub') parts.push(recipe.file);
  if (recipe.type === 'llama.cpp') parts.push(LLAMA_CPP_CONVERTER_VERSION);
  if (recipe.type === 'safetensors' && recipe.plan.compression) parts.push(COMPRESSOR_VERSION);
  // 0.1.0 took some of these for chat models.
  if (kind === 'embedding') parts.push(kind);
  if (mended) parts.push(MENDING_VERSION);
  if (base) parts.push(base.ref.type === 'hub' ? base.ref.repo : null, base.revision, MERGE_VERSION);
  return digestOf(parts).slice(0, 32);
}
