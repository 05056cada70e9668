import type { GgufQuantization } from '../../domain/artifact/quantization.js';
import { chooseGguf, foldersToSearch, isGguf } from '../../domain/checkpoint/gguf-choice.js';
import type { Source } from '../../adapters/source/source.js';
import { listUnlessWeights } from './read.js';

/** The GGUF file, or a piece of the split one, to take from a repo or folder. Undefined if there is none to take. */
export async function findGguf(source: Source, quantization: GgufQuantization): Promise<string | undefined> {
  const top = await listUnlessWeights(source);
  return chooseGguf([...top, ...(await ggufsBelow(source, top, quantization))], quantization);
}

/** The GGUF files in those subfolders, among the names in `top`, that are named after a quantization. */
export async function ggufsBelow(source: Source, top: string[], quantization?: GgufQuantization): Promise<string[]> {
  const files: string[] = [];
  for (const folder of foldersToSearch(top, quantization)) files.push(...((await source.list(folder)) ?? []));
  return files.filter(isGguf);
}
