// PEFT leaves a module as it was initialized if the file lacks its tensors, and only warns.
import { quoted, type JsonObject } from '../defect.js';
import { countUnder } from '../facts.js';
import type { LoraConfig } from './config.js';
import { parameterOf } from './experts.js';
import type { Targets } from './targets.js';
import { isForOtherInput, keyOf, moduleOf, type AdapterTensors } from './tensors.js';
import { missing, type Weights } from './weights.js';

/** Parts of a checkpoint that the trained model may have left out, or held in a form that no LoRA attaches to. */
const OPTIONAL_PART = /(?:^|\.)(experts|mtp)\./;

export function refuseIncomplete(
  weights: Weights,
  adapter: AdapterTensors,
  { config, targets, model }: { config: LoraConfig; targets: Targets; model: JsonObject },
): void {
  const nameOf = loadedNames(weights, adapter);
  const partOf = (key: string): string | undefined =>
    isForOtherInput(key) ? key.split('.')[0] : OPTIONAL_PART.exec(key)?.[1];
  const parts = new Set([undefined, ...[...adapter.modules.keys()].map(partOf)]);
  // Some checkpoints keep a layer for drafting after the model's own.
  const layers = countUnder(model, 'num_hidden_layers') ?? Infinity;

  for (const [key, { shape, side, lowRank }] of weights) {
    if (Number(/^layers\.(\d+)\./.exec(key)?.[1]) >= layers) continue;
    const name = nameOf(key);
    const part = partOf(key);
    if (!lowRank && (parts.has(part) || part === 'experts') && targets.hasParameter(parameterOf(name))) {
      throw missing(`lora_A and lora_B of ${quoted(parameterOf(name))}`, 'target_parameters');
    }
    if (!parts.has(part)) continue;
    const module = moduleOf(name);
    const isWeight = key.endsWith('.weight');
    const isBias = key.endsWith('.bias') && shape.length === 1;
    if (isWeight && shape.length === 2 && !lowRank && targets.includes?.(module)) {
      throw missing(`lora_A and lora_B of ${quoted(module)}`, 'target_modules');
    }
    if (side === 'adapter') continue;
    if ((isWeight || isBias) && targets.isSaved(module)) throw missing(quoted(name), 'modules_to_save');
    const isAdapted = weights.get(key.replace(/bias$/, 'weight'))?.lowRank !== undefined;
    if (isBias && (config.bias === 'all' || (config.bias === 'lora_only' && isAdapted))) {
      throw missing(quoted(name), 'bias');
    }
  }

  const indices = config.trainable_token_indices ?? [];
  const trained = [...weights].flatMap(([key, { tokens }]) => (tokens ? `.${moduleOf(nameOf(key))}` : []));
  const wanted = Array.isArray(indices) ? indices.slice(0, 1).map(() => '') : Object.keys(indices);
  if (!wanted.every((ending) => trained.some((module) => module.endsWith(ending)))) {
    throw missing('trainable_tokens_delta', 'trainable_token_indices');
  }
}

/** The config's patterns are for the names in the loaded model, whose beginnings the adapter's own names show. */
function loadedNames(weights: Weights, { modules }: AdapterTensors): (key: string) => string {
  const beginningOf = (name: string): string => name.slice(0, Math.max(0, name.indexOf(keyOf(name))));
  const firstStep = (key: string): string => key.split('.')[0]!;
  const beginnings = new Map([...modules].map(([key, { name }]) => [firstStep(key), beginningOf(name)]));
  return (key) => (beginnings.get(firstStep(key)) ?? beginningOf(weights.get(key)!.name)) + key;
}
