// How each tensor of a merged model is made from its base and its adapter.
import { Defect, quoted } from '../defect.js';
import { countOf, type FloatTensor, type SourceTensor } from '../safetensors.js';
import type { LoraConfig } from './config.js';
import { ADAPTER_CONFIG_FILE, ADAPTER_WEIGHTS_FILE } from './files.js';
import type { Targets } from './targets.js';
import { faultOf, unused, type AdaptedModule } from './tensors.js';

export type Side = 'adapter' | 'base';

/** With `share`, it is only every `step`th number of the stored tensor, from `first`. */
export type Factor = FloatTensor & { share?: { first: number; step: number } };

/** Adds `scale · B · A`. DoRA then gives each output's weights the length that `magnitude` says. */
export interface LowRank {
  a: Factor;
  b: Factor;
  rank: number;
  scale: number;
  /** An embedding and GPT-2's Conv1D keep an output in each column, where a linear layer keeps one in each row. */
  transposed: boolean;
  magnitude: FloatTensor | undefined;
}

export interface MergedTensor {
  name: string;
  /** It may have more rows than `weight`, if `tokens` gives all the others. */
  shape: number[];
  /** What it starts from, and whose that is. */
  weight: SourceTensor;
  side: Side;
  /** Other tensors of the adapter that stand for `weight` too, and so must equal it. */
  twins?: FloatTensor[];
  lowRank?: LowRank;
  /** For a bias. */
  addend?: { values: FloatTensor; scale: number };
  /** Rows that take the place of those at `indices`. */
  tokens?: { values: FloatTensor; indices: number[] };
}

/** By `keyOf` their names. */
export type Weights = Map<string, MergedTensor>;

export const WRONG_BASE = 'Give the model that the adapter was trained on as --base.';
/** The smaller factor is held whole, at four bytes a number, and so are the packed ones of fused experts. */
const MAX_FACTOR_NUMBERS = 2 ** 26;

export function savedAs(name: string, [weight, ...twins]: FloatTensor[]): MergedTensor {
  for (const twin of twins) requireShape(twin, weight!.shape, quoted(weight!.name));
  return { name, shape: weight!.shape, weight: weight!, side: 'adapter', twins };
}

export function requireShape(tensor: SourceTensor, shape: number[], by: string, advice = WRONG_BASE): void {
  const [has, needs] = [tensor.shape, shape].map((each) => each.join(', '));
  if (has !== needs) throw faultOf(tensor, `has shape [${has}], but ${by} implies [${needs}]. ${advice}`);
}

export function requireFits(...held: FloatTensor[]): void {
  const large = held.find(({ shape }) => countOf(shape) > MAX_FACTOR_NUMBERS);
  if (large)
    throw faultOf(large, `has over ${MAX_FACTOR_NUMBERS} numbers, so its rank is too high. Merge it with PEFT.`);
}

export function missing(what: string, setting: string): Defect {
  return new Defect(
    `${ADAPTER_WEIGHTS_FILE} lacks ${what}, which ${setting} in ${ADAPTER_CONFIG_FILE} calls for. ` +
      `Either the adapter was not saved whole, or this is not its base. ${WRONG_BASE}`,
  );
}

export interface Adapting {
  config: LoraConfig;
  targets: Targets;
  isConv1d: (module: string) => boolean;
}

export function addLowRank(module: AdaptedModule, key: string, weights: Weights, adapting: Adapting): void {
  const { config, targets, isConv1d } = adapting;
  const { name, a, b, bias, magnitude } = module;
  const target = weights.get(key)!;
  if (!a || !b) throw missing(`lora_${a ? 'B' : 'A'} of ${quoted(name)}`, 'target_modules');
  if (target.shape.length !== 2) throw faultOf(a, 'is not for a linear layer or an embedding. Merge it with PEFT.');
  if (config.use_dora && !magnitude) throw missing(`lora_magnitude_vector of ${quoted(name)}`, 'use_dora');
  if (magnitude && !config.use_dora) throw unused(magnitude, 'use_dora is off');
  if (config.lora_bias && !bias) throw missing(`lora_B.bias of ${quoted(name)}`, 'lora_bias');
  if (bias && !config.lora_bias) throw unused(bias, 'lora_bias is off');

  const isBare = targets.hasParameter(`${name}.weight`);
  const { rank, scale } = targets.settingsOf(isBare ? `${name}.weight` : name);
  const transposed = module.isEmbedding || (!isBare && isConv1d(name));
  const [outputs, inputs] = (transposed ? target.shape.toReversed() : target.shape) as [number, number];
  const implied = `the base's ${quoted(target.name)}`;
  const sameConfig = `Use the ${ADAPTER_CONFIG_FILE} that was saved with it.`;
  requireShape(a, [rank, a.shape.at(-1) ?? 0], `the rank in ${ADAPTER_CONFIG_FILE}`, sameConfig);
  requireShape(a, [rank, inputs], implied);
  requireShape(b, [outputs, rank], implied);
  if (magnitude) requireShape(magnitude, [outputs], implied);
  requireFits(transposed ? b : a);
  target.lowRank = { a, b, rank, scale, transposed, magnitude };
  if (!bias) return;

  const biased = weights.get(key.replace(/weight$/, 'bias'));
  if (!biased) throw faultOf(bias, 'is for a layer that has no bias to add it to. Train without lora_bias.');
  requireShape(bias, biased.shape, implied);
  biased.addend = { values: bias, scale };
}

export function addTokens(module: AdaptedModule, values: FloatTensor, target: MergedTensor, targets: Targets): void {
  const indices = targets.tokensOf(module.name);
  if (!indices) throw unused(values, 'trainable_token_indices does not name its module');
  if (new Set(indices).size < indices.length) throw unused(values, 'trainable_token_indices repeats a token');
  const [rows = 0, columns = 0] = target.shape;
  requireShape(values, [indices.length, columns], 'trainable_token_indices, with the base,');
  // A vocabulary that was resized need not be saved if every new token was trained.
  const grown = rows + indices.filter((index) => index >= rows).length;
  if (indices.some((index) => index >= grown)) {
    throw new Defect(
      `trainable_token_indices goes past the ${rows} rows of ${quoted(target.name)}, and leaves new rows out. ` +
        'Save the adapter with save_embedding_layers=True.',
    );
  }
  target.shape = [grown, columns];
  target.tokens = { values, indices };
}
