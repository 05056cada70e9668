// A head that shares the embedding's matrix. The merged model computes what the trained one did, so the two part ways
// if the adapter treats them differently. PEFT's merge_and_unload can instead write one's change into both.
import { isDeepStrictEqual } from 'node:util';
import { Defect, quoted, type JsonObject } from '../defect.js';
import type { LoraConfig } from './config.js';
import type { Targets } from './targets.js';
import { moduleOf, type AdapterTensors } from './tensors.js';
import { savedAs, type MergedTensor, type Weights } from './weights.js';

export const OUTPUT = 'lm_head.weight';
export const EMBEDDING = /(^|\.)(embed_tokens|wte|word_embeddings|embed_in|(tok_|token_)?embeddings)\.weight$/;
/** A config leaves out what is the default of its class. */
const TIED_BY_DEFAULT = /^(gpt2|gpt_bigcode|gemma|cohere|bloom|starcoder2)/;
/** llama.cpp reads no output matrix for these. */
const ALWAYS_TIED = /^(gemma2?|cohere2?|bitnet|openelm)$/;

export function isTied(config: JsonObject, hasOutput: boolean): boolean {
  return Boolean(config.tie_word_embeddings ?? (!hasOutput || TIED_BY_DEFAULT.test(String(config.model_type))));
}

/** Gives each of the two its matrix, once the saved ones are in place. True if it is one and the same. */
export function shareMatrix(
  inputKey: string,
  weights: Weights,
  { saved }: AdapterTensors,
  { config, targets }: { config: LoraConfig; targets: Targets },
): boolean {
  const keys = [inputKey, OUTPUT];
  const isCopy = (key: string): boolean => targets.isSaved(moduleOf(saved.get(key)?.name ?? weights.get(key)!.name));
  // PEFT ties the copies only under these names.
  const copiesAreTied =
    config.ensure_weight_tying && config.modules_to_save?.some((name) => /(^|\.)(embed_tokens|lm_head)$/.test(name));
  const sharing = copiesAreTied ? keys : keys.filter((key) => !isCopy(key));
  const used = sharing.flatMap((key) => saved.get(key)?.used ?? []);
  const shared = used.length > 0 ? used : keys.flatMap((key) => saved.get(key)?.original ?? []);
  if (shared.length > 0) for (const key of sharing) weights.set(key, savedAs(weights.get(key)!.name, shared));
  return sharing.length === keys.length;
}

/** Trainable tokens of the embedding are the head's too, unless that has others. */
export function shareTokens(input: MergedTensor, output: MergedTensor): void {
  if (!input.tokens || (output.tokens && !isDeepStrictEqual(output.tokens.indices, input.tokens.indices))) return;
  output.tokens = input.tokens;
  output.shape = input.shape;
}

export function refuseIfAlwaysTied({ model_type: type }: JsonObject): void {
  if (!ALWAYS_TIED.test(String(type))) return;
  throw new Defect(
    `the adapter makes lm_head differ from the embedding, and a ${quoted(type)} model is served with one matrix for both. ` +
      'Train with both in modules_to_save and ensure_weight_tying=True, or leave both alone.',
  );
}
