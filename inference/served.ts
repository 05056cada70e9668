import { EngineError, type Engine } from '../adapters/engine/engine.js';
import type { Endpoint, Runtime } from '../adapters/runtime/runtime.js';
import type { Store } from '../adapters/store/store.js';
import type { Inspected } from '../domain/stored-submission.js';
import type { WorkloadRef } from '../domain/workload.js';
import type { Tokenizer } from './truncate.js';

export interface Serving {
  runtime: Runtime;
  engine: Engine;
  store: Store;
}

/** A model with a service. */
export interface ServedModel extends Pick<Inspected, 'artifact' | 'model' | 'formatter' | 'generation_params'> {
  service: WorkloadRef;
}

export async function endpointOf({ runtime }: Serving, { service }: ServedModel): Promise<Endpoint> {
  const endpoint = await runtime.endpoint(service);
  if (!endpoint) throw new EngineError('the engine is not running', true);
  return endpoint;
}

/** For text that the model's formatter wrote. */
export function formattedTokenizer(
  { engine }: Serving,
  { model, formatter }: ServedModel,
  endpoint: Endpoint,
  signal?: AbortSignal,
): Tokenizer {
  return {
    // A chat template writes every special token itself, and a second BOS harms the result.
    input: (text) => {
      const hasOwn = formatter === 'chat_template' || (model.bos_token !== null && text.startsWith(model.bos_token));
      return engine.tokenize(endpoint, text, !hasOwn, signal);
    },
    count: async (text) => (await engine.tokenize(endpoint, text, false, signal)).length,
  };
}
