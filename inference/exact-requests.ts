import { EngineError, type Completion } from '../adapters/engine/engine.js';
import type { LoadSpec } from '../domain/load.js';
import { freshPrompts } from './fresh-prompts.js';
import { generate } from './generate.js';
import { scorerOf } from './predict.js';
import { endpointOf, tokenizerOf, type ServedModel, type Serving } from './served.js';

type Lengths = Pick<LoadSpec, 'input_tokens' | 'output_tokens'>;

/** Sends a prompt that is already made. It throws `EngineError` unless the engine did all the work that was asked. */
export type ExactRequest = (signal: AbortSignal, onText: () => void) => Promise<void>;

/** Returns a maker of fresh requests of fixed lengths. All go to one start of the engine, so none spans a restart. */
export async function exactRequests(
  serving: Serving,
  served: ServedModel,
  lengths: Lengths,
  signal?: AbortSignal,
): Promise<() => ExactRequest> {
  const { scoring } = served.model;
  const endpoint = await endpointOf(serving, served);
  const tokenize = tokenizerOf(serving, served, endpoint, signal);
  const nextPrompt = await freshPrompts(tokenize, lengths.input_tokens, { closed: scoring !== null });
  const score = scoring && (await scorerOf(serving, served, scoring, endpoint));

  return () => {
    const prompt = nextPrompt();
    if (score) return async (signal) => void (await score([prompt], signal));
    return async (signal, onText) => {
      const options = { signal, onText, prompt_cache: false, output_tokens: lengths.output_tokens };
      const fault = faultOf(await generate(serving, served, endpoint, prompt, options), lengths);
      if (fault) throw new EngineError(fault, false);
    };
  };
}

function faultOf(reply: Completion, { input_tokens, output_tokens }: Lengths): string | undefined {
  if (reply.text === '') return 'the reply was empty';
  if (reply.output_tokens !== output_tokens) return `the reply had ${reply.output_tokens} of ${output_tokens} tokens`;
  if (reply.input_tokens !== input_tokens) return `the engine read ${reply.input_tokens} of ${input_tokens} tokens`;
  if (reply.cached_tokens > 0) return `the engine took ${reply.cached_tokens} tokens from its prompt cache`;
  return undefined;
}
