import { sourceOptionsFrom } from '../../adapters/source/index.js';
import { withModel, type OpenModel } from '../../application/checkpoint/inspect.js';
import type { ConvertSpec, JobLine } from '../../domain/artifact/convert-job.js';

/** Opens the model that a job's spec pins, with the job's credentials and its cache of bases. */
export function withPinnedModel<T>(
  { source, quantization, hub_access, base_cache, store }: ConvertSpec,
  onLine: (line: JobLine) => void,
  use: (model: OpenModel) => Promise<T>,
): Promise<T> {
  const bases = { cache: () => base_cache, log: (message: string) => onLine({ type: 'log', message }) };
  return withModel(source, quantization, { ...sourceOptionsFrom(process.env, hub_access), store, bases }, use);
}
