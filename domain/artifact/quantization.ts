import { ENGINE_ARTIFACTS, type EngineName } from '../workload/engines.js';
import { InvalidInput } from '../support/errors.js';
import type { ModelFacts } from '../checkpoint/inspection.js';
import type { HardwareClass } from '../capacity/hardware.js';

export const GGUF_QUANTIZATIONS = ['bf16', 'f16', 'q8_0', 'q6_k', 'q5_k_m', 'q4_k_m', 'q4_0'] as const;
/** `none` keeps the weights as they are. */
export const SAFETENSORS_QUANTIZATIONS = ['none', 'fp8', 'w4a16'] as const;
/** Each belongs to one format, which several engines may read. */
export const QUANTIZATIONS = [...GGUF_QUANTIZATIONS, ...SAFETENSORS_QUANTIZATIONS] as const;

export type GgufQuantization = (typeof GGUF_QUANTIZATIONS)[number];
export type SafetensorsQuantization = (typeof SAFETENSORS_QUANTIZATIONS)[number];
export type Quantization = (typeof QUANTIZATIONS)[number];

export const SERVED_BY: Record<EngineName, { choices: readonly Quantization[]; usual: Quantization }> =
  ENGINE_ARTIFACTS;

export function isForSafetensors(quantization: Quantization): quantization is SafetensorsQuantization {
  return SAFETENSORS_QUANTIZATIONS.some((each) => each === quantization);
}

export function isUnderEightBits(quantization: string): boolean {
  return !['bf16', 'f16', 'q8_0', 'none', 'fp8'].includes(quantization);
}

/** What `auto` tries, from small to large. The last is the unquantized model. */
export function ladderOf(engine: EngineName): Quantization[] {
  const ladder = ['q4_0', 'q4_k_m', 'q5_k_m', 'q6_k', 'q8_0', 'f16', 'w4a16', 'fp8', 'none'] as const;
  return ladder.filter((each) => SERVED_BY[engine].choices.includes(each));
}

interface Choice {
  request: { quantization?: Quantization | 'auto' };
  gate: { hardware: Pick<HardwareClass, 'name' | 'engine'> };
  inspected?: { model: Pick<ModelFacts, 'kind' | 'quantization'> } | null;
}

/** The request is kept without this default, so that a resubmission to another class gets that class's. */
export function quantizationOf({ request, gate, inspected }: Choice): Quantization {
  if (request.quantization === 'auto') {
    const ladder = ladderOf(gate.hardware.engine);
    return ladder.find((each) => each === inspected?.model.quantization) ?? ladder.at(-1)!;
  }
  return request.quantization ?? usualQuantization(gate.hardware.engine, inspected?.model.kind);
}

export function usualQuantization(engine: EngineName, kind?: ModelFacts['kind']): Quantization {
  const { usual, choices } = SERVED_BY[engine];
  // Eight bits move a small model's embeddings to a cosine of 0.998 from those that an index may already hold.
  return kind === 'embedding' && choices.includes('f16') ? 'f16' : usual;
}

export function refuseUnserved(choice: Choice): void {
  const { name, engine } = choice.gate.hardware;
  const { choices } = SERVED_BY[engine];
  const quantization = quantizationOf(choice);
  if (choices.includes(quantization)) return;
  const message = `cannot be ${quantization}: the hardware class ${name} runs ${engine}. Use one of: ${choices.join(', ')}.`;
  throw new InvalidInput('The request', [{ key: 'quantization', message }]);
}
