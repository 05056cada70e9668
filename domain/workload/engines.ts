import type { GgufQuantization, SafetensorsQuantization } from '../artifact/quantization.js';

/** The artifacts that an engine reads: their format, their quantizations, and the one for a request that names none. */
type Artifacts =
  | { format: 'gguf'; choices: GgufQuantization[]; usual: GgufQuantization }
  | { format: 'safetensors'; choices: SafetensorsQuantization[]; usual: SafetensorsQuantization };

/**
 * The one list of engines. It holds only what the settings and the command line must know without loading an engine.
 * Everything else is in adapters/engine/NAME/, which is found by the name given here.
 */
const LIST = {
  'llama.cpp': { format: 'gguf', choices: ['bf16', 'f16', 'q8_0', 'q6_k', 'q5_k_m', 'q4_k_m', 'q4_0'], usual: 'q8_0' },
  vllm: { format: 'safetensors', choices: ['none', 'fp8', 'w4a16'], usual: 'none' },
} satisfies Record<string, Artifacts>;

export type EngineName = keyof typeof LIST;
export const ENGINES = Object.keys(LIST) as EngineName[];
export const ENGINE_ARTIFACTS: Record<EngineName, Artifacts> = LIST;
