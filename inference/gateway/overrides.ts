import { Refusal } from '../../domain/support/errors.js';
import type { GenerationParams } from '../../domain/inference/generation.js';
import { limitsWithin } from '../../domain/inference/lengths.js';
import type { ServedModel } from '../served.js';

/** A request's own parameters over the submission's. Lengths are cut to the submission's, for which the engine has room. */
export function withOverrides(served: ServedModel, given: Partial<GenerationParams> = {}): ServedModel {
  const own = served.generation_params;
  const set = Object.entries(given).filter(([, value]) => value !== undefined);
  if (set.length === 0) return served;
  const params: GenerationParams = { ...own, ...Object.fromEntries(set) };
  if (params.best_of > 1 && !served.reward) {
    throw new Refusal('It has no reward model to pick a reply. Resubmit it with best_of and reward_model.');
  }
  return { ...served, generation_params: { ...params, ...limitsWithin(served, params) } };
}
