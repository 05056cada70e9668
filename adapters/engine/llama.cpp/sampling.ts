import type { Steering } from '../../../domain/inference/dialogue.js';
import type { CompletionRequest } from '../engine.js';
import { LISTED } from './logprobs.js';
import { refuseUnknownTokens, type Line } from './vocabulary.js';

export const ANY_SEED = -1;
/** In the order of vLLM and transformers. Those left out are off, whatever a GGUF file's own defaults say. */
const SAMPLERS = ['penalties', 'temperature', 'top_k', 'top_p', 'min_p'];
/** The penalties look back over so many tokens. Those include the prompt's, and many would ban its commonest words. */
const MOST_PENALIZED = 128;

export interface SamplingFields {
  seed: number;
  n_predict: number;
  temperature: number;
}

/** What both of the engine's routes take. */
export async function samplingFields(
  line: Line,
  { params, seed = ANY_SEED, logit_bias, top_logprobs }: Pick<CompletionRequest, 'params' | 'seed'> & Steering,
): Promise<SamplingFields> {
  if (logit_bias) await refuseUnknownTokens(line, Object.keys(logit_bias).map(Number), 'logit_bias');
  const fields = {
    seed,
    samplers: SAMPLERS,
    mirostat: 0,
    n_predict: params.max_output_tokens,
    temperature: params.temperature,
    top_p: params.top_p,
    min_p: params.min_p,
    top_k: params.top_k,
    presence_penalty: params.presence_penalty,
    frequency_penalty: params.frequency_penalty,
    repeat_penalty: 1,
    repeat_last_n: Math.min(params.max_output_tokens, MOST_PENALIZED),
    logit_bias,
    n_probs: top_logprobs === undefined ? undefined : LISTED,
  };
  return fields;
}
