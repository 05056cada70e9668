import { isJsonObject } from '../../parsing/json.js';
import { CONVERT_ELSEWHERE, Defect, quoted, UnknownToSlipway, type JsonObject } from '../defect.js';
import type { Architecture } from './architecture.js';
import { bert } from './bert.js';
import { mixtral, qwen3Moe } from './experts.js';
import { gemma2, gemma3, gemma3WithVision } from './gemma.js';
import { gpt2 } from './gpt2.js';
import { llama } from './llama.js';
import { mistral } from './mistral.js';
import { phi3 } from './phi.js';
import { qwen2, qwen3 } from './qwen.js';

const ARCHITECTURES = [
  llama,
  mistral,
  qwen2,
  qwen3,
  gemma2,
  gemma3,
  gemma3WithVision,
  phi3,
  mixtral,
  qwen3Moe,
  gpt2,
  bert,
];
const EMBEDDERS = [bert, llama, mistral, qwen2, qwen3];
/** How transformers names the classes that write text. */
const WRITES_TEXT = /(ForCausalLM|LMHeadModel|ForConditionalGeneration)$/;

export interface ModelClass {
  architecture: Architecture;
  className: string;
  kind: keyof Architecture['classes'];
}

/** The table for a config.json, and the class that the config names. */
export function architectureOf(config: JsonObject): ModelClass {
  const className: unknown = Array.isArray(config.architectures) ? config.architectures[0] : undefined;
  if (typeof className !== 'string') {
    refuseUnconvertible(config);
    throw new Defect('config.json names no "architectures". Save the model again with save_pretrained.');
  }
  const lenient = isLenient(className);
  if (lenient) refuseOtherClass(config.auto_map, className);
  refuseUnconvertible(lenient ? { ...config, auto_map: undefined } : config);
  const table = tableOf(config, className);
  if (table) return table;
  const kind = kindOf(className);
  const known = ARCHITECTURES.flatMap(({ classes }) => classes[kind] ?? []).join(', ');
  const fault = `its architecture is ${quoted(className)}`;
  if (kind === 'chat') throw new UnknownToSlipway(`${fault}, and Slipway converts ${known}. ${CONVERT_ELSEWHERE}`);
  throw new Defect(
    `${fault}. Submit a model that writes text, one saved by sentence-transformers, or one of ${known}.`,
  );
}

/** The table for a sentence-transformers model, which is loaded by its type whatever class its config names. */
export function embedderClassOf(config: JsonObject): ModelClass {
  refuseUnconvertible(config);
  const architecture = EMBEDDERS.find(({ modelType }) => modelType === config.model_type);
  if (!architecture) {
    const known = EMBEDDERS.map(({ modelType }) => modelType).join(', ');
    throw new Defect(
      `it is an embedding model of type ${quoted(config.model_type)}, and Slipway serves those of ${known}.`,
    );
  }
  if (config.is_causal === false)
    throw new Defect('config.json has is_causal: false, and the engines read this model one way only.');
  return { architecture, className: architecture.classes.classifier.replace(/For.*/, 'Model'), kind: 'classifier' };
}

export function tableOf(config: JsonObject, className: string): ModelClass | undefined {
  const kind = kindOf(className);
  const architecture = ARCHITECTURES.find(({ classes }) => classes[kind] === className);
  if (!architecture) return undefined;
  // transformers goes by the type, and would compute something else.
  if ((config.model_type ?? architecture.modelType) !== architecture.modelType) {
    throw new (architecture.lenient && kind === 'chat' ? UnknownToSlipway : Defect)(
      `config.json names ${className}, but its model_type is ${quoted(config.model_type)}. Correct whichever is wrong.`,
    );
  }
  return { architecture, className, kind };
}

export function isLenient(className: string): boolean {
  return ARCHITECTURES.some(({ lenient, classes }) => lenient && classes[kindOf(className)] === className);
}

export function classOf(modelType: unknown, kind: ModelClass['kind']): string | undefined {
  return ARCHITECTURES.find((each) => each.modelType === modelType)?.classes[kind];
}

function kindOf(className: string): ModelClass['kind'] {
  return WRITES_TEXT.test(className) ? 'chat' : 'classifier';
}

/** Many publishers ship the code of the very class that an engine implements. Any other class is a change to it. */
export function refuseOtherClass(ownCode: unknown, className: string): void {
  const auto = className.endsWith('Classification') ? 'AutoModelForSequenceClassification' : 'AutoModelForCausalLM';
  const named = isJsonObject(ownCode) ? (ownCode[auto] ?? ownCode.AutoModel) : undefined;
  const stem = className
    .replace(/(Model|ForCausalLM|ForConditionalGeneration|ForSequenceClassification)$/, '')
    .toLowerCase();
  const classes = ['model', 'forcausallm', 'forconditionalgeneration', 'forsequenceclassification', ''].map(
    (ending) => `.${stem}${ending}`,
  );
  if (named === undefined || (typeof named === 'string' && classes.some((it) => named.toLowerCase().endsWith(it))))
    return;
  throw new Defect(
    `config.json (auto_map) asks for the repo's own code, ${quoted(named)}, in place of ${className}. ` +
      'Slipway never runs such code. If llama.cpp runs this model, convert it with that and submit the .gguf file.',
  );
}

/** Refuses what no converter may take, whatever the architecture. */
export function refuseUnconvertible(config: JsonObject): void {
  const ownClasses = isJsonObject(config.auto_map) ? Object.keys(config.auto_map) : [];
  if (ownClasses.some((name) => /^Auto(Config|Model)/.test(name))) {
    throw new Defect(
      `config.json (auto_map) asks for the repo's own code, which Slipway never runs. ${CONVERT_ELSEWHERE}`,
    );
  }
  if (config.quantization_config) {
    throw new Defect('its weights are already quantized (quantization_config in config.json). Submit the original.');
  }
}
