import { EngineError, type Engines } from '../adapters/engine/engine.js';
import type { Endpoint, Runtime } from '../adapters/runtime/runtime.js';
import type { Store } from '../adapters/store/store.js';
import { textForEngine } from '../domain/checkpoint/tokenizer/text-rules.js';
import type { ServedModel } from '../domain/profile/load-job.js';
import type { Tokenizer } from './prompt/truncate.js';

export interface Serving {
  runtime: Pick<Runtime, 'endpoint'>;
  engines: Engines;
  store: Store;
}

export type { ServedModel };

/** The model's own engine is well, and its reward model's is not. */
export class RewardError extends EngineError {
  constructor(
    readonly id: string,
    cause: EngineError,
  ) {
    super(`its reward model ${id} failed: ${cause.message}`, cause.unavailable, { cause });
  }
}

export async function endpointOf({ runtime }: Serving, { service }: ServedModel): Promise<Endpoint> {
  const endpoint = await runtime.endpoint(service);
  if (!endpoint) throw new EngineError('the engine is not running', true);
  return endpoint;
}

export type Tokenize = (text: string, special: boolean) => Promise<number[]>;

/** The engine's tokenizer, with those steps of the checkpoint's that it lacks. All users' text goes through it. */
export function tokenizerOf(
  { engines }: Serving,
  { engine, model }: ServedModel,
  endpoint: Endpoint,
  signal?: AbortSignal,
): Tokenize {
  return (text, special) => engines[engine].tokenize(endpoint, textForEngine(text, model.text_rules), special, signal);
}

/** For text that the model's formatter wrote. */
export function forFormatted(tokenize: Tokenize, { model, formatter }: ServedModel): Tokenizer {
  return {
    // A chat template writes every special token itself, and a second BOS harms the result.
    input: (text) => {
      const hasOwn = formatter === 'chat_template' || (model.bos_token !== null && text.startsWith(model.bos_token));
      return tokenize(text, !hasOwn);
    },
    count: async (text) => (await tokenize(text, false)).length,
  };
}

/** The special tokens that go round a text. */
export interface Frame {
  opening: number[];
  closing: number[];
}

export async function frameOf(tokenize: Tokenize): Promise<Frame> {
  const [bare, whole] = await Promise.all([tokenize('a', false), tokenize('a', true)]);
  const start = whole.findIndex((token) => token === bare[0]);
  return { opening: whole.slice(0, start), closing: whole.slice(start + bare.length) };
}
