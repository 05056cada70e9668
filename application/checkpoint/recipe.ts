import { Defect } from '../../domain/checkpoint/defect.js';
import { planConversion, type ConversionPlan } from '../../domain/checkpoint/plan.js';
import { MIXES } from '../../domain/checkpoint/tensor-types.js';
import type { SafetensorsPlan } from '../../domain/checkpoint/safetensors-artifact/plan.js';
import type { FallbackPlan } from '../../domain/checkpoint/fallback/plan.js';
import type { GgufCopy } from '../../domain/checkpoint/gguf-pieces.js';
import type { Inspection, ModelFacts } from '../../domain/checkpoint/inspection.js';
import type { ArtifactFormat } from '../../domain/artifact/manifest.js';
import { isForSafetensors, type GgufQuantization, type Quantization } from '../../domain/artifact/quantization.js';
import type { SourceRef } from '../../domain/checkpoint/source.js';
import { findGguf } from './find-gguf.js';
import { readCheckpoint } from './read.js';
import { refuseUnlessRunnable } from './runnable.js';
import type { ModelCheck } from '../../adapters/engine/engine.js';
import type { Source } from '../../adapters/source/source.js';

/** How the artifact is made: GGUF by a plan, by llama.cpp's converter or as a copy; or safetensors. */
export type Recipe =
  | { type: 'convert'; plan: ConversionPlan }
  | { type: 'llama.cpp'; plan: FallbackPlan }
  | ({ type: 'copy'; file: string } & GgufCopy)
  | { type: 'safetensors'; plan: SafetensorsPlan };

export function formatOf({ type }: Recipe): ArtifactFormat {
  return type === 'safetensors' ? type : 'gguf';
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

export async function examine(source: Source, quantization: Quantization, engines: ModelCheck[]): Promise<Examined> {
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
    const gguf = await findGguf(source, quantization);
    if (gguf) return examineGguf(source, gguf);
    const { readForFallback } = await import('./fallback.js');
    const { plan, sizes } = await readForFallback(source, quantization, error);
    return { recipe: { type: 'llama.cpp', plan }, model: plan.facts, sizes };
  }
}

async function examineGguf(source: Source, file: string): Promise<Examined> {
  const { readReadyGguf } = await import('./ready-gguf.js');
  const { facts, copy } = await readReadyGguf(source, file);
  const sizes = new Map(copy.files.map((each) => [each.file, each.size]));
  return { recipe: { type: 'copy', file: copy.files[0]!.file, ...copy }, model: facts, sizes };
}

/** Whether another program can be given the weights where they lie, with no copy. */
export function isLinkable(source: Source, ref: SourceRef): boolean {
  return ref.type === 'disk' && !source.merged;
}

export function outlineOf(
  { recipe, model, sizes }: Examined,
  source: Source,
  ref: SourceRef,
): Omit<Inspection, 'source' | 'artifact'> {
  const bytes = [...sizes.values()].reduce((sum, size) => sum + size);
  const source_bytes = source.merged?.realBytesOf(sizes) ?? bytes;
  return { model, source_bytes, ...outputOf(recipe, bytes, isLinkable(source, ref)) };
}

function outputOf(
  recipe: Recipe,
  sourceBytes: number,
  isLinked: boolean,
): Pick<Inspection, 'artifact_bytes' | 'scratch_bytes' | 'converter' | 'tensor_types'> {
  if (recipe.type === 'copy') {
    return { artifact_bytes: recipe.size, scratch_bytes: 0, converter: 'none', tensor_types: {} };
  }
  if (recipe.type === 'llama.cpp') {
    const { unquantizedBytes, artifactBytes } = recipe.plan;
    // The source is deleted before llama-quantize runs.
    const scratch_bytes = unquantizedBytes + Math.max(isLinked ? 0 : sourceBytes, artifactBytes);
    return { artifact_bytes: artifactBytes, scratch_bytes, converter: 'llama.cpp', tensor_types: {} };
  }
  if (recipe.type === 'safetensors' && recipe.plan.compression) {
    const { size } = recipe.plan;
    return { artifact_bytes: size, scratch_bytes: sourceBytes + size, converter: 'llm-compressor', tensor_types: {} };
  }
  const tensor_types: Record<string, number> = {};
  // The experts of a stack share its name.
  for (const tensor of new Map(recipe.plan.tensors.map((each) => [each.name, each])).values()) {
    const type = 'type' in tensor ? tensor.type : tensor.dtype;
    tensor_types[type] = (tensor_types[type] ?? 0) + 1;
  }
  return { artifact_bytes: recipe.plan.size, scratch_bytes: 0, converter: 'slipway', tensor_types };
}
