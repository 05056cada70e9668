import type { OpenModel } from '../../adapters/source/inspect.js';
import type { ArtifactManifest } from '../../domain/manifest.js';
import { formatBytes } from './progress.js';
import { streamCopy, streamPlan, type Destination } from './stream.js';

/** Makes a model's artifact in the way that its recipe says. */
export function convertModel(model: OpenModel, destination: Destination): Promise<ArtifactManifest> {
  const { source, recipe, inspection } = model;
  const { architecture, quantization } = inspection.model;
  const log = (message: string): void => destination.onLine({ type: 'log', message });
  const result = `${formatBytes(inspection.artifact_bytes)} of ${quantization}`;

  if (recipe.type === 'copy') {
    log(`Copying ${source.label} as it is: ${result}`);
    return streamCopy(model, { source, ...recipe }, destination);
  }
  const from = `${source.label} (${architecture}, ${recipe.plan.tensors.length} tensors)`;
  log(`Converting ${from}: ${formatBytes(inspection.source_bytes)} to ${result}`);
  return streamPlan(model, recipe.plan, destination);
}
