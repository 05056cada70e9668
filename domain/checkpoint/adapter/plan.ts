import { Defect, quoted, type JsonObject } from '../defect.js';
import { classNameOf } from '../safetensors-artifact/plan.js';
import { isFloatType, type SourceTensor } from '../safetensors.js';
import { refuseIncomplete } from './completeness.js';
import { MERGE_IT_YOURSELF, type LoraConfig } from './config.js';
import { keyIn, putExperts } from './experts.js';
import { ADAPTER_WEIGHTS_FILE } from './files.js';
import { asClassifier, CLASSIFIER, trainedConfig, withTextSettings } from './model-config.js';
import { Targets } from './targets.js';
import { faultOf, isForOtherInput, keyOf, sortTensors, unused, type AdapterTensors } from './tensors.js';
import { EMBEDDING, isTied, OUTPUT, refuseIfAlwaysTied, shareMatrix, shareTokens } from './tied-head.js';
import {
  addLowRank,
  addTokens,
  requireShape,
  savedAs,
  WRONG_BASE,
  type Adapting,
  type MergedTensor,
  type Weights,
} from './weights.js';

export interface MergeInput {
  config: LoraConfig;
  /** `config` is a config.json, which few adapters have. */
  adapter: { config: JsonObject | undefined; tensors: SourceTensor[] };
  base: { config: JsonObject; tensors: SourceTensor[] };
}

/** The model that the trainer had, as a plain checkpoint. */
export interface MergePlan {
  config: JsonObject;
  tensors: MergedTensor[];
  isClassifier: boolean;
  /** How many tensors the adapter changes in the language model, and in towers for images or sound. */
  changed: { text: number; towers: number };
}

const SCORES = /^(score|classifier)\.(weight|bias)$/;
const WORD_HEAD = /^(lm_head|embed_out|output|cls)\./;
/** The families that are built of transformers' Conv1D, and its names in them. */
const CONV1D_CLASS = /^(GPT2|JAISLM)/;
const CONV1D = /\.(c_attn|q_attn|c_proj|c_fc2?)$/;

/** Finds a use for every tensor of the adapter, and a tensor for everything that its config calls for. */
export function planMerge(input: MergeInput): MergePlan {
  const { config, base } = input;
  const adapter = sortTensors(input.adapter.tensors);
  const className = classNameOf(base.config);
  const adapting: Adapting = {
    config,
    targets: new Targets(config),
    isConv1d: (module) => CONV1D_CLASS.test(className) && CONV1D.test(module),
  };
  const model = trainedConfig(base.config, input.adapter.config);
  const isClassifier =
    config.task_type === 'SEQ_CLS' ||
    [className, config.auto_mapping?.base_model_class].some((name) => name?.endsWith(CLASSIFIER)) ||
    [...adapter.saved.keys()].some((key) => SCORES.test(key));

  const weights = weightsOf(base.tensors.filter(({ name }) => !(isClassifier && WORD_HEAD.test(keyOf(name)))));
  const hasOutput = [...weights.keys()].some((key) => WORD_HEAD.test(key));
  const inputKey = isClassifier || !isTied(base.config, hasOutput) ? undefined : spellOutTie(weights, className);
  const tiedKey = isTied(model, hasOutput) ? inputKey : undefined;
  const rowsBefore = vocabularyOf(weights);

  putSaved(adapter, weights);
  const sharesMatrix = tiedKey !== undefined && shareMatrix(tiedKey, weights, adapter, adapting);
  putExperts(adapter, weights, adapting);
  putModules(adapter, weights, adapting);
  if (tiedKey) shareTokens(weights.get(tiedKey)!, weights.get(OUTPUT)!);
  refuseIncomplete(weights, adapter, { ...adapting, model });
  for (const tensor of weights.values()) refuseUnmergeable(tensor);

  refuseUnscaled(weights.get(embeddingKeyOf(weights) ?? ''), config, model);
  const changed = [...weights].filter(([, it]) => it.side === 'adapter' || (it.lowRank ?? it.tokens));
  const towers = changed.filter(([key]) => isForOtherInput(key)).length;

  const rows = vocabularyOf(weights);
  const settings: JsonObject = rows === rowsBefore ? {} : { vocab_size: rows };
  if (inputKey) {
    const [embedding, output] = [inputKey, OUTPUT].map((key) => weights.get(key)!) as [MergedTensor, MergedTensor];
    if (sharesMatrix && !embedding.lowRank && !output.lowRank && embedding.tokens === output.tokens) {
      // A base may hold the matrix twice, and is then left as it is unless that has changed.
      if (!hasOutput || output.weight === embedding.weight || output.tokens) weights.delete(OUTPUT);
    } else {
      refuseIfAlwaysTied(model);
      settings.tie_word_embeddings = false;
    }
  }
  const merged = withTextSettings(model, settings);
  return {
    config: isClassifier ? asClassifier(merged, labelsOf(weights)) : merged,
    tensors: [...weights.values()],
    isClassifier,
    changed: { text: changed.length - towers, towers },
  };
}

function weightsOf(tensors: SourceTensor[]): Weights {
  const weights: Weights = new Map();
  for (const weight of tensors) {
    const { name, shape } = weight;
    const other = weights.get(keyOf(name));
    if (other) throw new Defect(`the base holds both ${quoted(other.name)} and ${quoted(name)}. Save it again.`);
    weights.set(keyOf(name), { name, shape, weight, side: 'base' });
  }
  return weights;
}

function embeddingKeyOf(weights: Weights): string | undefined {
  return [...weights.keys()].find((key) => EMBEDDING.test(key));
}

/** A tied base may keep its one matrix under either name. This gives it both, and returns the embedding's key. */
function spellOutTie(weights: Weights, className: string): string | undefined {
  const key = embeddingKeyOf(weights);
  const output = weights.get(OUTPUT);
  if (key && !output) {
    const { name } = weights.get(key)!;
    // With a vision tower, the head may be inside the language model.
    weights.set(OUTPUT, { ...weights.get(key)!, name: (/^language_model\./.exec(name)?.[0] ?? '') + OUTPUT });
  }
  if (key || !output) return key;
  const name = className.startsWith('GPT2') ? 'transformer.wte.weight' : 'model.embed_tokens.weight';
  weights.set(keyOf(name), { ...output, name });
  return keyOf(name);
}

function putSaved({ saved }: AdapterTensors, weights: Weights): void {
  for (const [own, { name, used, original }] of saved) {
    const key = keyIn(weights, own);
    const tensor = (used[0] ?? original)!;
    const replaced = weights.get(key);
    const isScores = SCORES.test(key);
    if (!replaced && !isScores) throw noPlace(tensor);
    if (used.length === 0) continue;
    // Tokens and labels may have been added.
    const rows = isScores || EMBEDDING.test(key) || WORD_HEAD.test(key) ? tensor.shape[0] : replaced?.shape[0];
    if (replaced?.shape.length) {
      requireShape(tensor, [rows ?? 0, ...replaced.shape.slice(1)], `the base's ${quoted(replaced.name)}`);
    }
    weights.set(key, savedAs(replaced?.name ?? name, used));
  }
}

function putModules({ modules }: AdapterTensors, weights: Weights, adapting: Adapting): void {
  const { config, targets } = adapting;
  for (const [own, module] of modules) {
    const key = keyIn(weights, own);
    const { a, b, bias, magnitude, tokens } = module;
    const part = a ?? b ?? bias ?? magnitude;
    const target = weights.get(key);
    if (!target) throw noPlace((part ?? tokens)!);
    if (tokens) addTokens(module, tokens, target, targets);
    if (!part) continue;
    // PEFT takes a head that it ties out of target_modules.
    const isTiedHead = key === OUTPUT && config.ensure_weight_tying;
    if (targets.includes?.(module.name) === false && !isTiedHead && !targets.hasParameter(`${module.name}.weight`)) {
      throw unused(part, 'target_modules and the settings that narrow it leave its module out');
    }
    addLowRank(module, key, weights, adapting);
  }
}

function refuseUnmergeable({ name, weight, lowRank, addend, tokens }: MergedTensor): void {
  if (lowRank && tokens) {
    throw new Defect(`${quoted(name)} has both a LoRA and trainable tokens. ${MERGE_IT_YOURSELF}`);
  }
  if ((lowRank ?? addend ?? tokens) && !isFloatType(weight.dtype)) {
    throw new Defect(`the base's ${quoted(name)} is ${quoted(weight.dtype)}. Give the unquantized model as --base.`);
  }
}

/** Gemma 3's embedding scales its own output, and PEFT left that out of what it added until 0.18. */
function refuseUnscaled(embedding: MergedTensor | undefined, config: LoraConfig, model: JsonObject): void {
  const added = embedding?.lowRank?.a ?? embedding?.tokens?.values;
  if (!added || config.peft_version || !String(model.model_type).startsWith('gemma3')) return;
  throw faultOf(
    added,
    "was trained without the scale of Gemma 3's embedding, as PEFT did before 0.18, so a merge would change the " +
      'model. Train it again with a newer PEFT.',
  );
}

function noPlace(tensor: SourceTensor): Defect {
  return faultOf(tensor, `has no place in the base. ${WRONG_BASE} If this is that model: ${MERGE_IT_YOURSELF}`);
}

function vocabularyOf(weights: Weights): number | undefined {
  const rows = weights.get(embeddingKeyOf(weights) ?? '')?.shape[0];
  const output = weights.get(OUTPUT);
  if (rows === undefined || !output || output.shape[0] === rows) return rows;
  throw new Defect(
    `the embedding has ${rows} rows and lm_head has ${output.shape[0]}, so a resized vocabulary was saved only in part. ` +
      'Save the adapter with save_embedding_layers=True.',
  );
}

function labelsOf(weights: Weights): number {
  const labels = (weights.get('score.weight') ?? weights.get('classifier.weight'))?.shape[0];
  if (labels !== undefined) return labels;
  throw new Defect(
    `it is a classifier's adapter, but neither ${ADAPTER_WEIGHTS_FILE} nor the base has score.weight or ` +
      'classifier.weight. Train with task_type SEQ_CLS, which saves the head.',
  );
}
