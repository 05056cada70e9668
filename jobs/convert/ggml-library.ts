import type { ConvertSpec } from '../../domain/artifact/convert-job.js';

/** The one that the worker named, else the one beside this machine's llama-server. */
export async function ggmlLibraryOf({ ggml_library }: ConvertSpec): Promise<string> {
  if (ggml_library !== undefined) return ggml_library;
  const { ensureTools } = await import('../../adapters/tools/index.js');
  return (await ensureTools(['llama.cpp'])).ggml_library;
}
