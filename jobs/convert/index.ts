import { sourceOptionsFrom } from '../../adapters/source/index.js';
import { everyModelIn, finalModelIn } from '../../application/checkpoint/choose-models.js';
import { labelOf, parseSourceRef } from '../../domain/checkpoint/source.js';
import type { ChosenModels } from '../../domain/submission/chosen-models.js';

/** What to submit from a folder on this machine, with no stack: every model in it, or the final one. */
export async function chooseModels(folder: string, all: boolean, env: NodeJS.ProcessEnv): Promise<ChosenModels> {
  const given = parseSourceRef(folder);
  if (all) return everyModelIn(given, sourceOptionsFrom(env));
  const { ref, labels, note } = await finalModelIn(given, sourceOptionsFrom(env));
  return { models: [{ model_repo: labelOf(ref), labels }], notes: note ? [note] : [] };
}
