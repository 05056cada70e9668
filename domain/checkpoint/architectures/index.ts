import { CONVERT_ELSEWHERE, Defect, isJsonObject, quoted, type JsonObject } from '../defect.js';
import type { Architecture } from './architecture.js';
import { gpt2 } from './gpt2.js';
import { llama } from './llama.js';

const ARCHITECTURES = [llama, gpt2];

/** The table for a config.json, and the class that the config names. */
export function architectureOf(config: JsonObject): { architecture: Architecture; className: string } {
  const ownClasses = isJsonObject(config.auto_map) ? Object.keys(config.auto_map) : [];
  if (ownClasses.some((name) => /^Auto(Config|Model)/.test(name))) {
    throw new Defect(
      `config.json (auto_map) asks for the repo's own code, which Slipway never runs. ${CONVERT_ELSEWHERE}`,
    );
  }
  if (config.quantization_config) {
    throw new Defect('its weights are already quantized (quantization_config in config.json). Submit the original.');
  }
  const className: unknown = Array.isArray(config.architectures) ? config.architectures[0] : undefined;
  const architecture = ARCHITECTURES.find(({ classes }) => classes.includes(className as string));
  if (architecture) return { architecture, className: className as string };

  const known = ARCHITECTURES.flatMap(({ classes }) => classes).join(' and ');
  const fault = className ? `its architecture is ${quoted(className)}` : 'config.json names no "architectures"';
  throw new Defect(`${fault}, and Slipway converts ${known}. ${CONVERT_ELSEWHERE}`);
}
