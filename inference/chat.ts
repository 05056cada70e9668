import { EngineError, type Completion, type Engine } from '../adapters/engine/engine.js';
import type { Runtime } from '../adapters/runtime/runtime.js';
import type { Conversation } from '../domain/chat.js';
import type { Inspected } from '../domain/stored-submission.js';
import type { WorkloadRef } from '../domain/workload.js';
import { formatOf } from './format.js';
import { fitInput, type Tokenizer } from './truncate.js';

/** A model with a service. */
export interface ServedModel extends Pick<Inspected, 'model' | 'formatter' | 'generation_params'> {
  service: WorkloadRef;
}

export interface ChatOptions {
  signal?: AbortSignal;
  /** Default true. A measurement turns it off. */
  prompt_cache?: boolean;
  /** For a measurement: a length that replaces the submission's limit. The conversation must be longer. */
  input_tokens?: number;
  /** For a measurement: write exactly this many tokens. */
  output_tokens?: number;
}

export interface Reply extends Completion {
  model_input: string;
}

/** The one path to a model, for users and for the checks that measure what users get. */
export async function chat(
  { runtime, engine }: { runtime: Runtime; engine: Engine },
  { service, model, formatter, generation_params }: ServedModel,
  conversation: Conversation,
  { signal, prompt_cache = true, input_tokens, output_tokens }: ChatOptions = {},
): Promise<Reply> {
  const endpoint = await runtime.endpoint(service);
  if (!endpoint) throw new EngineError('the engine is not running', true);

  const tokenizer: Tokenizer = {
    // A chat template writes every special token itself, and a second BOS harms the reply.
    input: (text) => {
      const hasOwn = formatter === 'chat_template' || (model.bos_token !== null && text.startsWith(model.bos_token));
      return engine.tokenize(endpoint, text, !hasOwn, signal);
    },
    count: async (text) => (await engine.tokenize(endpoint, text, false, signal)).length,
  };
  const budget = input_tokens === undefined ? generation_params.max_input_tokens : Infinity;
  const input = await fitInput(conversation, formatOf(formatter, model), tokenizer, budget);

  const completion = await engine.complete(
    endpoint,
    {
      prompt: input_tokens === undefined ? input.tokens : input.tokens.slice(-input_tokens),
      params: { ...generation_params, max_output_tokens: output_tokens ?? generation_params.max_output_tokens },
      prompt_cache,
      ignore_end: output_tokens !== undefined,
    },
    signal,
  );
  return { ...completion, model_input: input.text };
}
