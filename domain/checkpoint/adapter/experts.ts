// transformers 5 holds a layer's experts in two parameters, and PEFT packs all their LoRAs into one pair for each.
// A checkpoint still keeps the experts one by one.
import { quoted } from '../defect.js';
import type { FloatTensor } from '../safetensors.js';
import { MERGE_IT_YOURSELF, refuseOtherPacking } from './config.js';
import { faultOf, keyOf, unused, type AdaptedModule, type AdapterTensors } from './tensors.js';
import { missing, requireFits, requireShape, type Adapting, type Factor, type Weights } from './weights.js';

/** The inner of two wrappers has the longer name, and is for the first parameter. */
const WRAPPER = /^(.*\.experts)(\.base_layer)?$/;
/** Each parameter's matrices in the order of its rows, by Qwen's names and by Mixtral's. */
const MATRICES = {
  gate_up_proj: [
    ['gate_proj', 'w1'],
    ['up_proj', 'w3'],
  ],
  down_proj: [['down_proj', 'w2']],
};
const PARAMETERS = ['gate_up_proj', 'down_proj'] as const;

/** Mixtral's mixture is `mlp` in transformers 5, and keeps its older name in a checkpoint. */
export function keyIn(weights: Weights, key: string): string {
  const older = key.replace('.mlp.', '.block_sparse_moe.');
  return weights.has(older) ? older : key;
}

/** The parameter that transformers 5 loads a tensor into. */
export function parameterOf(name: string): string {
  return name
    .replace('.block_sparse_moe.', '.mlp.')
    .replace(/(?<=\.experts\.)\d+\.(\w+)\.weight$/, (rest, matrix: string) => {
      return PARAMETERS.find((parameter) => MATRICES[parameter].flat().includes(matrix)) ?? rest;
    });
}

/** Gives each expert its share of the packed LoRAs, and takes those out of `modules`. */
export function putExperts({ modules }: AdapterTensors, weights: Weights, adapting: Adapting): void {
  for (const [key, module] of modules) {
    if (!WRAPPER.test(module.name)) continue;
    refuseOtherPacking(adapting.config);
    unpack(module, weights, adapting);
    modules.delete(key);
  }
}

function unpack(module: AdaptedModule, weights: Weights, { targets }: Adapting): void {
  const { name, a, b } = module;
  const other = module.bias ?? module.magnitude ?? module.tokens;
  if (other) throw unused(other, 'fused experts take only a plain LoRA');
  if (!a || !b) throw missing(`lora_${a ? 'B' : 'A'} of ${quoted(name)}`, 'target_parameters');
  const [, holder = '', inner] = WRAPPER.exec(name)!;
  const parameter = PARAMETERS.filter((each) => targets.hasParameter(`${holder}.${each}`)).at(inner ? -2 : -1);
  if (!parameter) throw unused(a, 'target_parameters leaves its experts out');

  const matrices = MATRICES[parameter];
  const find = (expert: number, names: string[]): ReturnType<Weights['get']> =>
    names.map((each) => weights.get(keyIn(weights, keyOf(`${holder}.${expert}.${each}.weight`)))).find(Boolean);
  let count = 0;
  while (matrices.every((names) => find(count, names))) count++;
  if (count === 0) throw faultOf(a, `is for experts that the base does not keep one by one. ${MERGE_IT_YOURSELF}`);

  const { rank, scale } = targets.settingsOf(`${holder}.${parameter}`);
  requireFits(a, b);
  for (let expert = 0; expert < count; expert++) {
    for (const [place, names] of matrices.entries()) {
      const target = find(expert, names)!;
      if (target.shape.length !== 2) throw faultOf(a, `is not for ${quoted(target.name)}. ${MERGE_IT_YOURSELF}`);
      const [outputs, inputs] = target.shape as [number, number];
      const implied = `the rank, with the base's ${count} experts,`;
      requireShape(a, [count * rank, inputs], implied);
      requireShape(b, [matrices.length * outputs, rank * count], implied);
      // An expert has a run of A's rows, and one in every `count` of B's columns.
      target.lowRank = {
        a: shareOf(a, [rank, inputs], expert * rank * inputs, 1),
        b: shareOf(b, [outputs, rank], place * outputs * rank * count + expert, count),
        rank,
        scale,
        transposed: false,
        magnitude: undefined,
      };
    }
  }
}

function shareOf(packed: FloatTensor, shape: number[], first: number, step: number): Factor {
  return { ...packed, shape, share: { first, step } };
}
