// The config.json of a merged model.
import { isJsonObject } from '../../parsing/json.js';
import { Defect, quoted, type JsonObject } from '../defect.js';
import { classNameOf } from '../safetensors-artifact/plan.js';
import { WRONG_BASE } from './weights.js';

export const CLASSIFIER = 'ForSequenceClassification';
/** These say how the trainer loaded the base, and not what the model computes. */
const OF_LOADING = ['architectures', 'auto_map', 'quantization_config', 'dtype', 'torch_dtype', 'use_cache'];

/** Axolotl and others save the config that they trained with beside the adapter, and may have changed its rope. */
export function trainedConfig(base: JsonObject, own: JsonObject = {}): JsonObject {
  if (own.model_type && base.model_type && own.model_type !== base.model_type) {
    throw new Defect(
      `the config.json beside the adapter is of a ${quoted(own.model_type)} model, and the base is a ` +
        `${quoted(base.model_type)} model. ${WRONG_BASE}`,
    );
  }
  // transformers 4 and 5 keep the rope under different names.
  const outdated = own.rope_parameters ? ['rope_theta', 'rope_scaling'] : own.rope_theta ? ['rope_parameters'] : [];
  return { ...without(base, outdated), ...without(own, OF_LOADING) };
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
    architectures: [stem + CLASSIFIER],
  };
}

function without(json: JsonObject, keys: string[]): JsonObject {
  return Object.fromEntries(Object.entries(json).filter(([key]) => !keys.includes(key)));
}
