import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Recipe } from '../../application/checkpoint/recipe.js';
import { fetchArtifact } from '../../adapters/store/fetch.js';
import { createStore } from '../../adapters/store/index.js';
import { ensureTools } from '../../adapters/tools/index.js';
import { Refusal } from '../../domain/support/errors.js';
import type { JobLine } from '../../domain/artifact/convert-job.js';
import { MODEL_FILES } from '../../domain/artifact/manifest.js';
import { qualityFile, qualitySpec, type Quality, type QualitySpec } from '../../domain/checkpoint/quality.js';
import { convertModel } from '../convert/convert.js';
import { ggmlLibraryOf } from '../convert/ggml-library.js';
import { withPinnedModel } from '../convert/pinned-model.js';
import { withScratch } from '../convert/scratch.js';
import { runJob } from '../run-job.js';
import { BrokenArtifact, compareModels } from './perplexity.js';

/** What the logits of the largest vocabularies take. */
const LOGITS_BYTES = 2 * 2 ** 30;

await runJob(qualitySpec, async (spec, onLine) => {
  const store = createStore(spec.store);
  if (await store.getFile(spec.artifact, qualityFile(spec.tokens))) return;
  const log = (message: string): void => onLine({ type: 'log', message });
  const { inspection, recipe, source } = await withPinnedModel(spec, onLine, (model) => Promise.resolve(model));
  if (recipe.type === 'copy' || recipe.type === 'safetensors' || inspection.model.kind !== 'chat') {
    throw new Refusal('Only a chat model that was converted to GGUF has a quality to measure. Turn quality_check off.');
  }
  // A merge's weights are F32, but its activations may need the range that its base has.
  const format = (source.merged ? source.merged.baseType === 'BF16' : isBf16(recipe)) ? 'bf16' : 'f16';
  const { llama_perplexity: program } = await ensureTools(['llama.cpp'], { onLine: log });
  const bytes =
    inspection.scratch_bytes + 2 * inspection.model.num_parameters + inspection.artifact_bytes + LOGITS_BYTES;

  const figures = await withScratch(bytes, async (folder) => {
    const quantized = join(await fetchArtifact(store, spec.artifact, join(folder, 'artifact')), MODEL_FILES.gguf);
    const reference = await convertUnquantized(spec, format, join(folder, 'reference'), onLine);
    const contextLength = inspection.model.context_length;
    return compareModels({ program, reference, quantized, contextLength, tokens: spec.tokens, folder, onLine });
  }).catch((error: unknown) => {
    if (error instanceof BrokenArtifact) onLine({ type: 'result', result: { broken: error.message } });
    throw error;
  });
  const result: Quality = { ...figures, reference: format };
  await store.putFile(spec.artifact, qualityFile(spec.tokens), Buffer.from(JSON.stringify(result)));
});

/** Either 16-bit type holds its own weights exactly. F32 weights lose less in f16. */
function isBf16(recipe: Exclude<Recipe, { type: 'copy' | 'safetensors' }>): boolean {
  if (recipe.type === 'llama.cpp') return recipe.plan.unquantized === 'bf16';
  return recipe.plan.tensors.some(({ source }) => source.dtype === 'BF16');
}

function convertUnquantized(
  spec: QualitySpec,
  format: 'bf16' | 'f16',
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
