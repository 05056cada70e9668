// Each setting of PEFT's LoraConfig is honoured, known to have no effect on the trained model, or refused.
import { z } from 'zod';
import { isJsonObject } from '../../parsing/json.js';
import { Defect, quoted, type JsonObject } from '../defect.js';
import { ADAPTER_CONFIG_FILE } from './files.js';

export const MERGE_IT_YOURSELF = "Merge it with PEFT's merge_and_unload, and submit the result.";

const names = z.array(z.string());
const rank = z.int().positive();
const tokenIds = z.array(z.int().nonnegative());
const flag = z.boolean().nullish();

// The defaults are PEFT's.
const schema = z.object({
  task_type: z.enum(['CAUSAL_LM', 'SEQ_CLS']).nullish(),
  /** Written since PEFT 0.18. */
  peft_version: z.string().nullish(),
  /** Names the model's class where there is no `task_type`. */
  auto_mapping: z.object({ base_model_class: z.string().optional(), unsloth_fixed: z.unknown().optional() }).nullish(),
  /** Unsloth's note of how it packed fused experts. */
  lora_B_layout: z.literal('rank_major').nullish(),
  r: rank.default(8),
  lora_alpha: z.number().default(8),
  rank_pattern: z.record(z.string(), rank).nullish(),
  alpha_pattern: z.record(z.string(), z.number()).nullish(),
  use_rslora: flag,
  use_dora: flag,
  bias: z.enum(['none', 'all', 'lora_only']).default('none'),
  lora_bias: flag,
  target_modules: z.union([z.string(), names]).nullish(),
  target_parameters: names.nullish(),
  exclude_modules: z.union([z.string(), names]).nullish(),
  layers_to_transform: z.union([z.int(), z.array(z.int())]).nullish(),
  layers_pattern: z.union([z.string(), names]).nullish(),
  modules_to_save: names.nullish(),
  trainable_token_indices: z.union([tokenIds, z.record(z.string(), tokenIds)]).nullish(),
  ensure_weight_tying: flag,
});
export type LoraConfig = z.output<typeof schema>;

const WITHOUT_EFFECT = new Set([
  // These say what the adapter and its base are.
  ...'peft_type base_model_name_or_path revision'.split(' '),
  // These matter only while training. The last four are of early PEFT and of ms-swift.
  ...'inference_mode lora_dropout runtime_config merge_weights lora_dtype lorap_lr_ratio lorap_emb_lr'.split(' '),
  // These count only under an `init_lora_weights`, which is judged by itself.
  ...'init_lora_weights loftq_config eva_config corda_config astra_config lora_ga_config'.split(' '),
  // These count only under a setting that is refused.
  ...'megatron_core qalora_group_size'.split(' '),
  // PEFT overrules it by the layer's type.
  'fan_in_fan_out',
]);
/** Unsloth notes how it loaded the base. */
const TRAINERS_NOTE = /^unsloth_/;

/** The others take something out of the base's weights, so that the adapter fits only what is left. */
const HARMLESS_INITS: unknown[] = [true, false, 'gaussian', 'eva', 'orthogonal', 'mica', 'nora'];

const NO_MERGED_FORM = 'No single set of weights computes that, so train a plain LoRA.';
const REFUSED = new Map([
  ['alora_invocation_tokens', `aLoRA acts only after certain tokens. ${NO_MERGED_FORM}`],
  ['arrow_config', `Arrow chooses among adapters for each token. ${NO_MERGED_FORM}`],
  ['layer_replication', `Slipway does not add layers to a base. ${MERGE_IT_YOURSELF}`],
  ['megatron_config', `Slipway does not merge into Megatron's layers. ${MERGE_IT_YOURSELF}`],
  ['use_qalora', 'QA-LoRA fits only its GPTQ base. Train a plain LoRA or QLoRA.'],
  ['use_bdlora', `Slipway does not merge BD-LoRA. ${MERGE_IT_YOURSELF}`],
  ['kasa_config', `Slipway does not merge KaSA. ${MERGE_IT_YOURSELF}`],
  ['velora_config', `Slipway does not merge VeLoRA. ${MERGE_IT_YOURSELF}`],
  ['monteclora_config', `Slipway does not merge MonteCLoRA. ${MERGE_IT_YOURSELF}`],
]);

export function parseLoraConfig(json: JsonObject): LoraConfig {
  const fault = (key: string, why: string): Defect =>
    new Defect(`${ADAPTER_CONFIG_FILE} sets ${quoted(key).slice(1, -1)} to ${quoted(json[key])}. ${why}`);
  if (json.peft_type !== 'LORA') throw fault('peft_type', `Slipway merges only PEFT's LORA. ${MERGE_IT_YOURSELF}`);

  const init = json.init_lora_weights ?? true;
  if (!HARMLESS_INITS.includes(typeof init === 'string' ? init.toLowerCase() : init)) {
    throw fault(
      'init_lora_weights',
      "That changes the base's weights before training, so the adapter does not fit the published base. " +
        "Save it with save_pretrained's path_initial_model_for_weight_conversion, or merge it and submit the result.",
    );
  }
  for (const [key, value] of Object.entries(json)) {
    if (Object.hasOwn(schema.shape, key) || WITHOUT_EFFECT.has(key) || TRAINERS_NOTE.test(key) || isOff(value))
      continue;
    throw fault(key, REFUSED.get(key) ?? `Slipway does not know what that setting does. ${MERGE_IT_YOURSELF}`);
  }

  const result = schema.safeParse(json);
  if (result.success) return result.data;
  const issue = result.error.issues[0]!;
  const known = issue.code === 'invalid_value' && `Slipway takes ${issue.values.map(quoted).join(' or ')}.`;
  throw fault(String(issue.path[0]), known || 'PEFT writes no such value. Save the adapter again.');
}

/** Fused experts have been packed in three ways, which the tensors' shapes need not tell apart. */
export function refuseOtherPacking({ peft_version: version, auto_mapping, lora_B_layout }: LoraConfig): void {
  const isUnsloths = auto_mapping?.unsloth_fixed && !lora_B_layout;
  if (!isUnsloths && (version ?? '').localeCompare('0.19.1', 'en', { numeric: true }) >= 0) return;
  throw new Defect(
    `its target_parameters are fused experts, which ${isUnsloths ? 'Unsloth without lora_B_layout' : 'PEFT before 0.19.1'} ` +
      'packs in another way. Merge it with the version that trained it, and submit the result.',
  );
}

function isOff(value: unknown): boolean {
  if (Array.isArray(value) || isJsonObject(value)) return Object.keys(value).length === 0;
  return value === null || value === false || value === '';
}
