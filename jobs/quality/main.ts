import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Recipe } from '../../application/checkpoint/recipe.js';
import { fetchArtifact } from '../../adapters/store/fetch.js';
import { createStore } from '../../adapters/store/index.js';
import { ensureCompressor, ensureTools } from '../../adapters/tools/index.js';
import { Refusal } from '../../domain/support/errors.js';
import type { JobLine } from '../../domain/artifact/convert-job.js';
import { MODEL_FILES } from '../../domain/artifact/manifest.js';
import { qualityFile, qualitySpec, type Quality, type QualitySpec } from '../../domain/checkpoint/quality.js';
import type { SafetensorsPlan } from '../../domain/checkpoint/safetensors-artifact/plan.js';
import { convertModel } from '../convert/convert.js';
import { ggmlLibraryOf } from '../convert/ggml-library.js';
import { withPinnedModel } from '../convert/pinned-model.js';
import { withScratch } from '../convert/scratch.js';
import { runJob } from '../run-job.js';
import { BrokenArtifact, compareModels } from './perplexity.js';
import { compareInTransformers, refuseIfTooLarge } from './transformers.js';

/** What the logits of the largest vocabularies take. */
const LOGITS_BYTES = 2 * 2 ** 30;

await runJob(qualitySpec, async (spec, onLine) => {
  const store = createStore(spec.store);
  if (await store.getFile(spec.artifact, qualityFile(spec.tokens))) return;
  const log = (message: string): void => onLine({ type: 'log', message });
  const { inspection, recipe, source } = await withPinnedModel(spec, onLine, (model) => Promise.resolve(model));
  if (recipe.type === 'copy' || inspection.model.kind !== 'chat') {
    throw new Refusal('Only a chat model that was converted has a quality to measure. Turn quality_check off.');
  }
  const isGguf = recipe.type !== 'safetensors';
  // A merge's weights are F32, but its activations may need the range that its base has.
  const sixteenBits = isGguf && (source.merged ? source.merged.baseType === 'BF16' : isBf16(recipe)) ? 'bf16' : 'f16';
  const format = isGguf ? sixteenBits : 'none';
  const unquantizedBytes = isGguf
    ? 2 * inspection.model.num_parameters
    : recipe.plan.tensors.reduce((sum, { start, end }) => sum + end - start, 0);
  if (!isGguf) refuseIfTooLarge(unquantizedBytes);
  const program = isGguf
    ? (await ensureTools(['llama.cpp'], { onLine: log })).llama_perplexity
    : await ensureCompressor({ onLine: log });
  const bytes = inspection.scratch_bytes + unquantizedBytes + inspection.artifact_bytes + LOGITS_BYTES;

  const figures = await withScratch(bytes, async (folder) => {
    const quantized = await fetchArtifact(store, spec.artifact, join(folder, 'artifact'));
    const reference = await convertUnquantized(spec, format, join(folder, 'reference'), onLine);
    const common = { program, contextLength: inspection.model.context_length, tokens: spec.tokens, folder, onLine };
    if (!isGguf) return compareInTransformers({ ...common, reference: dirname(reference), quantized });
    return compareModels({ ...common, reference, quantized: join(quantized, MODEL_FILES.gguf) });
  }).catch((error: unknown) => {
    if (error instanceof BrokenArtifact) onLine({ type: 'result', result: { broken: error.message } });
    throw error;
  });
  const result: Quality = { ...figures, reference: isGguf ? format : typeOfMatrices(recipe.plan) };
  await store.putFile(spec.artifact, qualityFile(spec.tokens), Buffer.from(JSON.stringify(result)));
});

/** Either 16-bit type holds its own weights exactly. F32 weights lose less in f16. */
function isBf16(recipe: Exclude<Recipe, { type: 'copy' | 'safetensors' }>): boolean {
  if (recipe.type === 'llama.cpp') return recipe.plan.unquantized === 'bf16';
  return recipe.plan.tensors.some(({ source }) => source.dtype === 'BF16');
}

function typeOfMatrices({ tensors, compression }: SafetensorsPlan): string {
  return (tensors.find(({ name }) => compression?.matrices.has(name)) ?? tensors[0]!).dtype.toLowerCase();
}

function convertUnquantized(
  spec: QualitySpec,
  format: 'bf16' | 'f16' | 'none',
  folder: string,
  onLine: (line: JobLine) => void,
): Promise<string> {
  const store = createStore(folder);
  const ggmlLibrary = (): Promise<string> => ggmlLibraryOf(spec);
  return withPinnedModel({ ...spec, quantization: format }, onLine, async (model) => {
    const { artifact, file } = await convertModel(model, { store, ggmlLibrary, onLine });
    return join(fileURLToPath(store.uri(artifact)), file);
  });
}
