// The config.json of a merged model.
import { isDeepStrictEqual } from 'node:util';
import { isJsonObject } from '../../parsing/json.js';
import { classOf } from '../architectures/index.js';
import { Defect, quoted, type JsonObject } from '../defect.js';
import { classNameOf } from '../safetensors-artifact/plan.js';
import { WRONG_BASE } from './weights.js';

export const CLASSIFIER = 'ForSequenceClassification';
/** These say how the trainer loaded the base, and not what the model computes. */
const OF_LOADING = ['architectures', 'auto_map', 'quantization_config', 'dtype', 'torch_dtype', 'use_cache'];
/** No trainer changes these, so a config that differs in one is left over from another model. */
const OF_THE_BASE = [
  ...'model_type hidden_size intermediate_size num_hidden_layers'.split(' '),
  ...'num_attention_heads num_key_value_heads rms_norm_eps'.split(' '),
];

/** Axolotl and others save the config that they trained with beside the adapter, and may have changed its rope. */
export function trainedConfig(base: JsonObject, own: JsonObject = {}): JsonObject {
  const { text_config: text } = base;
  if (isJsonObject(text) && isOfTextModel(own, base)) return { ...base, text_config: trainedConfig(text, own) };
  const fixed = own.tie_word_embeddings === true ? [...OF_THE_BASE, 'tie_word_embeddings'] : OF_THE_BASE;
  const key = fixed.find((each) => (own[each] ?? base[each]) !== (base[each] ?? own[each]));
  if (key) {
    throw new Defect(
      `the config.json beside the adapter has the ${key} ${quoted(own[key])}, and the base has ${quoted(base[key])}. ` +
        `If that file is left over from another model, remove it. If not: ${WRONG_BASE}`,
    );
  }
  // transformers 4 and 5 keep the rope under different names.
  const outdated = own.rope_parameters ? ['rope_theta', 'rope_scaling'] : own.rope_theta ? ['rope_parameters'] : [];
  return { ...without(base, outdated), ...without(own, OF_LOADING) };
}

/** The settings to which the adapter's config gives other values than the base's does. */
export function overriddenIn(base: JsonObject, own: JsonObject = {}): string[] {
  const theirs = isOfTextModel(own, base) ? (base.text_config as JsonObject) : base;
  const differs = (key: string): boolean =>
    (key in theirs || (key === 'rope_scaling' && own[key] !== null)) && !isDeepStrictEqual(own[key], theirs[key]);
  return Object.keys(without(own, [...OF_LOADING, 'transformers_version', '_name_or_path'])).filter(differs);
}

/** A trainer may load only the text model of a base that also takes images. */
function isOfTextModel({ model_type: type }: JsonObject, { model_type, text_config }: JsonObject): boolean {
  return type !== undefined && type !== model_type && isJsonObject(text_config) && type === text_config.model_type;
}

/** A model that also takes images keeps some settings in `text_config`. */
export function withTextSettings(config: JsonObject, settings: JsonObject): JsonObject {
  const { text_config: inner } = config;
  return { ...config, ...settings, ...(isJsonObject(inner) && { text_config: { ...inner, ...settings } }) };
}

export function asClassifier(config: JsonObject, labels: number): JsonObject {
  const stem = classNameOf(config).replace(/(For[A-Z]\w+|(LMHead)?Model)$/, '');
  const named = isJsonObject(config.id2label) ? Object.keys(config.id2label).length : 2;
  const fits = (config.num_labels ?? named) === labels;
  return {
    ...(fits ? config : { ...without(config, ['id2label', 'label2id', 'problem_type']), num_labels: labels }),
    architectures: [classOf(config.model_type, 'classifier') ?? stem + CLASSIFIER],
  };
}

function without(json: JsonObject, keys: string[]): JsonObject {
  return Object.fromEntries(Object.entries(json).filter(([key]) => !keys.includes(key)));
}
