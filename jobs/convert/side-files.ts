import type { OpenModel } from '../../adapters/source/inspect.js';
import { readSmallFile } from '../../adapters/source/reading.js';
import { TOKENIZER_CONFIG_FILE, TOKENIZER_FILE } from '../../domain/manifest.js';

/** The small files that an artifact keeps beside its model, by name. */
export async function sideFilesOf({ source, recipe }: OpenModel): Promise<Map<string, Uint8Array>> {
  const files = new Map<string, Uint8Array>();
  for (const name of recipe.type === 'copy' ? [] : [TOKENIZER_FILE, TOKENIZER_CONFIG_FILE]) {
    const bytes = await readSmallFile(source, name);
    if (bytes) files.set(name, bytes);
  }
  return files;
}
