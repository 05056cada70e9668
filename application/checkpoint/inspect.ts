import { Defect } from '../../domain/checkpoint/defect.js';
import { planConversion, type ConversionPlan } from '../../domain/checkpoint/plan.js';
import { MIXES } from '../../domain/checkpoint/tensor-types.js';
import { COMPRESSOR_VERSION } from '../../domain/checkpoint/safetensors-artifact/compression.js';
import type { SafetensorsPlan } from '../../domain/checkpoint/safetensors-artifact/plan.js';
import { Refusal } from '../../domain/support/errors.js';
import { LLAMA_CPP_CONVERTER_VERSION, type FallbackPlan } from '../../domain/checkpoint/fallback/plan.js';
import { chooseGguf } from '../../domain/checkpoint/gguf-choice.js';
import type { Inspection, ModelFacts, PinnedSource } from '../../domain/checkpoint/inspection.js';
import { CONVERTER_VERSION, MENDING_VERSION, type ArtifactFormat } from '../../domain/artifact/manifest.js';
import { isForSafetensors, type GgufQuantization, type Quantization } from '../../domain/artifact/quantization.js';
import { labelOf, type SourceRef } from '../../domain/checkpoint/source.js';
import { listUnlessWeights, readCheckpoint } from './read.js';
import { refuseUnlessRunnable } from './runnable.js';
import type { ModelCheck } from '../../adapters/engine/engine.js';
import type { HubSource } from '../../adapters/source/hub.js';
import { openSource } from '../../adapters/source/open.js';
import { digestOf } from '../../adapters/source/reading.js';
import { remembered } from '../../adapters/source/remembered.js';
import type { Source, SourceOptions } from '../../adapters/source/source.js';

/** How the artifact is made: GGUF by a plan, by llama.cpp's converter or as a copy; or safetensors. */
export type Recipe =
  | { type: 'convert'; plan: ConversionPlan }
  | { type: 'llama.cpp'; plan: FallbackPlan }
  | { type: 'copy'; file: string; size: number }
  | { type: 'safetensors'; plan: SafetensorsPlan };

export function formatOf({ type }: Recipe): ArtifactFormat {
  return type === 'safetensors' ? type : 'gguf';
}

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
  return withSource(ref, options, undefined, async (source: Source & Partial<Pick<HubSource, 'readableCommit'>>) => {
    const inspect = async (): Promise<Inspection> => (await openModel(source, ref, quantization, options)).inspection;
    const { readableCommit: commit } = source;
    if (!commit || !options.cacheDir) return inspect();
    const versions = [CONVERTER_VERSION, MENDING_VERSION, LLAMA_CPP_CONVERTER_VERSION, COMPRESSOR_VERSION];
    const engines = options.engines?.map(({ title }) => title) ?? [];
    const key = [options.endpoint, labelOf(ref), commit, quantization, ...engines, ...versions];
    return { ...(await remembered(options.cacheDir, key, inspect)), source: { ref, revision: commit } };
  });
}

/** Keeps an inspected source open for `use`. One that was pinned before must still have the same content. */
export function withModel<T>(
  wanted: PinnedSource | { ref: SourceRef },
  quantization: Quantization,
  options: InspectOptions,
  use: (model: OpenModel) => Promise<T>,
): Promise<T> {
  const earlier = 'revision' in wanted ? wanted : undefined;
  return withSource(wanted.ref, options, earlier, async (source) => {
    const model = await openModel(source, wanted.ref, quantization, options);
    if (earlier && model.inspection.source.revision !== earlier.revision) {
      throw new Refusal(`${source.label} has changed since it was inspected. Submit it again once it is complete.`);
    }
    return use(model);
  });
}

async function withSource<T>(
  ref: SourceRef,
  options: SourceOptions,
  earlier: PinnedSource | undefined,
  use: (source: Source) => Promise<T>,
): Promise<T> {
  options.signal?.throwIfAborted();
  const source = await openSource(ref, options, earlier);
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

interface Examined {
  recipe: Recipe;
  model: ModelFacts;
  /** Of the files that the artifact is made from. */
  sizes: Map<string, number>;
  /** Whether it is made from other names or tokenizer files than the source's own. */
  mended?: boolean;
}

// The GGUF parser, the fallback and the plan for safetensors are loaded only when needed, so that a job starts sooner.

async function examine(source: Source, quantization: Quantization, engines: ModelCheck[]): Promise<Examined> {
  if (isForSafetensors(quantization)) {
    const { readForSafetensors } = await import('./for-safetensors.js');
    const { plan, ...read } = await readForSafetensors(source, quantization, engines);
    return { recipe: { type: 'safetensors', plan }, model: plan.facts, ...read };
  }
  const examined = await examineForGguf(source, quantization);
  refuseUnlessRunnable(examined.model.architecture, engines);
  return examined;
}

async function examineForGguf(source: Source, quantization: GgufQuantization): Promise<Examined> {
  if (source.gguf) return examineGguf(source, source.gguf);
  try {
    const { checkpoint, ...read } = await readCheckpoint(source);
    const plan = planConversion(checkpoint, MIXES[quantization]);
    return { recipe: { type: 'convert', plan }, model: { ...plan.facts, quantization }, ...read };
  } catch (error) {
    if (!(error instanceof Defect)) throw error;
    const gguf = chooseGguf(await listUnlessWeights(source), quantization);
    if (gguf) return examineGguf(source, gguf);
    const { readForFallback } = await import('./fallback.js');
    const { plan, sizes } = await readForFallback(source, quantization, error);
    return { recipe: { type: 'llama.cpp', plan }, model: plan.facts, sizes };
  }
}

async function examineGguf(source: Source, file: string): Promise<Examined> {
  const { readReadyGguf } = await import('./ready-gguf.js');
  const { facts, size } = await readReadyGguf(source, file);
  return { recipe: { type: 'copy', file, size }, model: facts, sizes: new Map([[file, size]]) };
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

function outputOf(
  recipe: Recipe,
  sourceBytes: number,
  ref: SourceRef,
): Pick<Inspection, 'artifact_bytes' | 'scratch_bytes' | 'converter' | 'tensor_types'> {
  if (recipe.type === 'copy') {
    return { artifact_bytes: recipe.size, scratch_bytes: 0, converter: 'none', tensor_types: {} };
  }
  if (recipe.type === 'llama.cpp') {
    const { unquantizedBytes, artifactBytes } = recipe.plan;
    // The source is deleted before llama-quantize runs.
    const scratch_bytes = unquantizedBytes + Math.max(ref.type === 'disk' ? 0 : sourceBytes, artifactBytes);
    return { artifact_bytes: artifactBytes, scratch_bytes, converter: 'llama.cpp', tensor_types: {} };
  }
  if (recipe.type === 'safetensors' && recipe.plan.compression) {
    const { size } = recipe.plan;
    return { artifact_bytes: size, scratch_bytes: sourceBytes + size, converter: 'llm-compressor', tensor_types: {} };
  }
  const tensor_types: Record<string, number> = {};
  for (const tensor of recipe.plan.tensors) {
    const type = 'type' in tensor ? tensor.type : tensor.dtype;
    tensor_types[type] = (tensor_types[type] ?? 0) + 1;
  }
  return { artifact_bytes: recipe.plan.size, scratch_bytes: 0, converter: 'slipway', tensor_types };
}
