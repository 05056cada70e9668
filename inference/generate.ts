import type { Completion, CompletionRequest } from '../adapters/engine/engine.js';
import type { Endpoint } from '../adapters/runtime/runtime.js';
import type { ServedModel, Serving } from './served.js';

export interface GenerateOptions extends Pick<CompletionRequest, 'onText'> {
  signal?: AbortSignal;
  /** Default true. A measurement turns it off. */
  prompt_cache?: boolean;
  /** For a measurement: write exactly this many tokens. */
  output_tokens?: number;
}

/** The step from tokens to a reply, with the submission's sampling. Users' requests and the profile's both take it. */
export function generate(
  { engines }: Serving,
  { engine, generation_params }: ServedModel,
  endpoint: Endpoint,
  prompt: number[],
  { signal, prompt_cache = true, output_tokens, onText }: GenerateOptions = {},
): Promise<Completion> {
  const params = { ...generation_params, max_output_tokens: output_tokens ?? generation_params.max_output_tokens };
  const ignore_end = output_tokens !== undefined;
  return engines[engine].complete(endpoint, { prompt, params, prompt_cache, ignore_end, onText }, signal);
}
