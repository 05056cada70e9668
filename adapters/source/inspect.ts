import { Defect } from '../../domain/checkpoint/defect.js';
import { planConversion, type Plan } from '../../domain/checkpoint/plan.js';
import { MIXES } from '../../domain/checkpoint/tensor-types.js';
import { Refusal } from '../../domain/errors.js';
import type { Inspection, ModelFacts, PinnedSource } from '../../domain/inspection.js';
import { CONVERTER_VERSION } from '../../domain/manifest.js';
import type { Quantization } from '../../domain/quantization.js';
import type { SourceRef } from '../../domain/source.js';
import { readCheckpoint } from './checkpoint.js';
import { DiskSource } from './disk.js';
import { openSource } from './open.js';
import { digestOf } from './reading.js';
import type { Source, SourceOptions } from './source.js';

/** How the artifact is made: by a plan, or as the copy of a ready GGUF file. */
export type Recipe = { type: 'convert'; plan: Plan } | { type: 'copy'; file: string; size: number };

export interface OpenModel {
  source: Source;
  inspection: Inspection;
  recipe: Recipe;
}

/** Pins a source and plans its whole conversion, so that what cannot work is refused before any weights move. */
export function inspectSource(ref: SourceRef, quantization: Quantization, options: SourceOptions): Promise<Inspection> {
  return withModel({ ref }, quantization, options, ({ inspection }) => Promise.resolve(inspection));
}

/** Keeps an inspected source open for `use`. One that was pinned before must still have the same content. */
export async function withModel<T>(
  wanted: PinnedSource | { ref: SourceRef },
  quantization: Quantization,
  options: SourceOptions,
  use: (model: OpenModel) => Promise<T>,
): Promise<T> {
  options.signal?.throwIfAborted();
  const earlier = 'revision' in wanted ? wanted : undefined;
  const source = await openSource(wanted.ref, options, earlier);
  try {
    const { recipe, model, sizes } = await examine(source, quantization);
    const pin = await source.pin([...sizes.keys()]);
    if (earlier && pin.revision !== earlier.revision) {
      throw new Refusal(`${source.label} has changed since it was inspected. Submit it again once it is complete.`);
    }
    // Repos may share a mirror's ETags without sharing content. A folder's path says nothing about its files.
    const repo = pin.ref.type === 'hub' ? pin.ref.repo : null;
    const artifact = digestOf([repo, pin.revision, 'gguf', model.quantization, CONVERTER_VERSION]).slice(0, 32);
    const sourceBytes = [...sizes.values()].reduce((sum, size) => sum + size);
    const inspection: Inspection = { source: pin, artifact, model, source_bytes: sourceBytes, ...outputOf(recipe) };
    return await use({ source, recipe, inspection });
  } catch (error) {
    throw error instanceof Defect ? new Refusal(`Cannot use ${source.label}: ${error.message}`) : error;
  } finally {
    await source.close();
  }
}

async function examine(
  source: Source,
  quantization: Quantization,
): Promise<{ recipe: Recipe; model: ModelFacts; sizes: Map<string, number> }> {
  if (source instanceof DiskSource && source.gguf) {
    const { readReadyGguf } = await import('./ready-gguf.js');
    const { facts, size } = await readReadyGguf(source, source.gguf);
    return { recipe: { type: 'copy', file: source.gguf, size }, model: facts, sizes: new Map([[source.gguf, size]]) };
  }
  const { checkpoint, sizes } = await readCheckpoint(source);
  const plan = planConversion(checkpoint, MIXES[quantization]);
  return { recipe: { type: 'convert', plan }, model: { ...plan.facts, quantization }, sizes };
}

function outputOf(recipe: Recipe): Pick<Inspection, 'artifact_bytes' | 'scratch_bytes' | 'converter' | 'tensor_types'> {
  if (recipe.type === 'copy')
    return { artifact_bytes: recipe.size, scratch_bytes: 0, converter: 'none', tensor_types: {} };
  const tensor_types: Record<string, number> = {};
  for (const { type } of recipe.plan.tensors) tensor_types[type] = (tensor_types[type] ?? 0) + 1;
  return { artifact_bytes: recipe.plan.size, scratch_bytes: 0, converter: 'slipway', tensor_types };
}
