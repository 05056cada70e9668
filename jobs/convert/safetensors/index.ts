import type { OpenModel } from '../../../application/checkpoint/inspect.js';
import type { Source } from '../../../adapters/source/source.js';
import { mergeTensors } from '../../../domain/checkpoint/merge.js';
import type { SafetensorsPlan } from '../../../domain/checkpoint/safetensors-artifact/plan.js';
import type { ArtifactManifest } from '../../../domain/artifact/manifest.js';
import { Cursor } from '../../../adapters/source/cursor.js';
import { storeModel, type Destination } from '../stream.js';
import { writeMerged } from './copy.js';

/** Makes the model's artifact by joining tensors, which need not be in the model's own source, into one file. */
export function streamTensors(
  model: OpenModel,
  from: Pick<SafetensorsPlan, 'tensors' | 'sideFiles'> & { source: Source; madeAgain?: boolean },
  destination: Destination,
): Promise<ArtifactManifest> {
  const { source, tensors, sideFiles, madeAgain } = from;
  const merged = mergeTensors(tensors);
  const cursor = new Cursor(source);
  return storeModel(
    model,
    { size: merged.size, write: (output) => writeMerged(merged, cursor, output), sideFiles, madeAgain },
    destination,
  ).finally(() => cursor.close());
}
