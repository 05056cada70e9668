import type { OpenModel } from '../../application/checkpoint/inspect.js';
import { formatBytes } from '../../domain/support/figures.js';
import type { ArtifactManifest } from '../../domain/artifact/manifest.js';
import { checkedSource } from './checked-source.js';
import { streamTensors } from './safetensors/index.js';
import { streamCopy, streamPlan, type Destination } from './stream.js';

/** Makes a model's artifact in the way that its recipe says. */
export async function convertModel(model: OpenModel, destination: Destination): Promise<ArtifactManifest> {
  const { source, recipe, inspection } = model;
  const { architecture, quantization } = inspection.model;
  const log = (message: string): void => destination.onLine({ type: 'log', message });
  const result = `${formatBytes(inspection.artifact_bytes)} of ${quantization}`;
  source.merged?.notes.forEach(log);

  if (recipe.type === 'copy') {
    const { file, files } = recipe;
    const from = source.gguf ? source.label : `${file} from ${source.label}`;
    log(`Copying ${from} ${files.length > 1 ? `and joining its ${files.length} pieces` : 'as it is'}: ${result}`);
    return streamCopy(model, { ...recipe, source: await checkedSource(source, files) }, destination);
  }
  if (recipe.type === 'llama.cpp') {
    const sizes = `${formatBytes(inspection.source_bytes)} to about ${result}`;
    log(`Converting ${source.label} (${architecture}) with llama.cpp's converter: ${sizes}`);
    const { convertWithLlamaCpp } = await import('./fallback/index.js');
    return convertWithLlamaCpp(model, recipe.plan, destination);
  }
  if (recipe.type === 'safetensors') {
    const { plan } = recipe;
    if (!plan.compression) {
      const from = `${source.label} (${architecture})`;
      log(
        `${source.merged ? `Merging ${from}` : `Copying ${from} as it is,`} into one file of ${formatBytes(plan.size)}`,
      );
      return streamTensors(model, { ...plan, source }, destination);
    }
    const sizes = `${formatBytes(inspection.source_bytes)} to about ${result}`;
    log(`Converting ${source.label} (${architecture}) with llm-compressor: ${sizes}`);
    const { compress } = await import('./safetensors/compress.js');
    return compress(model, plan, plan.compression, destination);
  }
  const from = `${source.label} (${architecture}, ${recipe.plan.tensors.length} tensors)`;
  log(`Converting ${from}: ${formatBytes(inspection.source_bytes)} to ${result}`);
  return streamPlan(model, recipe.plan, destination);
}
