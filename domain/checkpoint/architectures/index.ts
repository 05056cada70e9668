import { CONVERT_ELSEWHERE, Defect, isJsonObject, quoted, UnknownToSlipway, type JsonObject } from '../defect.js';
import type { Architecture } from './architecture.js';
import { bert } from './bert.js';
import { gpt2 } from './gpt2.js';
import { llama } from './llama.js';
import { mistral } from './mistral.js';
import { qwen2, qwen3 } from './qwen.js';

const ARCHITECTURES = [llama, mistral, qwen2, qwen3, gpt2, bert];
/** How transformers names the classes that write text. */
const WRITES_TEXT = /(ForCausalLM|LMHeadModel|ForConditionalGeneration)$/;

export interface ModelClass {
  architecture: Architecture;
  className: string;
  kind: keyof Architecture['classes'];
}

/** The table for a config.json, and the class that the config names. */
export function architectureOf(config: JsonObject): ModelClass {
  refuseUnconvertible(config);
  const className: unknown = Array.isArray(config.architectures) ? config.architectures[0] : undefined;
  if (typeof className !== 'string') {
    throw new Defect('config.json names no "architectures". Save the model again with save_pretrained.');
  }
  const kind = WRITES_TEXT.test(className) ? 'chat' : 'classifier';
  const architecture = ARCHITECTURES.find(({ classes }) => classes[kind] === className);
  if (!architecture) {
    const known = ARCHITECTURES.flatMap(({ classes }) => classes[kind] ?? []).join(', ');
    const fault = `its architecture is ${quoted(className)}`;
    if (kind === 'chat') throw new UnknownToSlipway(`${fault}, and Slipway converts ${known}. ${CONVERT_ELSEWHERE}`);
    throw new Defect(`${fault}. Submit a model that writes text, or one of ${known}.`);
  }
  // transformers goes by the type, and would compute something else.
  if ((config.model_type ?? architecture.modelType) !== architecture.modelType) {
    throw new Defect(
      `config.json names ${className}, but its model_type is ${quoted(config.model_type)}. Correct whichever is wrong.`,
    );
  }
  return { architecture, className, kind };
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
