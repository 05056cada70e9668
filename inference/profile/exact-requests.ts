import { EngineError, type Completion } from '../../adapters/engine/engine.js';
import type { LoadSpec } from '../../domain/profile/load-job.js';
import { answering } from '../chat.js';
import { embed } from '../embed.js';
import { freshConversation } from '../latency/fresh-conversation.js';
import { freshPrompts } from './fresh-prompts.js';
import { generate } from '../generate.js';
import { scorerOf } from '../predict.js';
import { endpointOf, tokenizerOf, type ServedModel, type Serving } from '../served.js';

type Lengths = Pick<LoadSpec, 'input_tokens' | 'output_tokens'>;

const WORDS_A_TOKEN = 0.6;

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
  const score = scoring && !scoring.embedding && (await scorerOf(serving, served, scoring, endpoint));

  return () => {
    const prompt = nextPrompt();
    if (score) return async (signal) => void (await score([prompt], signal));
    if (scoring) return async (signal) => void (await embed(serving, served, endpoint, [prompt], { signal }));
    // The prompt is no text, so the reward model reads a conversation of about its length.
    const answered = answering(freshConversation(served.reward ? lengths.input_tokens * WORDS_A_TOKEN : 0));
    return async (signal, onText) => {
      const options = { signal, onText, prompt_cache: false, output_tokens: lengths.output_tokens };
      const replies = await generate(serving, served, endpoint, { tokens: prompt, answered }, options);
      const fault = replies.map((reply) => faultOf(reply, lengths)).find(Boolean);
      if (fault) throw new EngineError(fault, false);
      // Within a batch, all but one take the prompt from that one.
      const cached = Math.min(...replies.map(({ cached_tokens }) => cached_tokens));
      if (cached > 0) throw new EngineError(`the engine took ${cached} tokens from its prompt cache`, false);
    };
  };
}

function faultOf(reply: Completion, { input_tokens, output_tokens }: Lengths): string | undefined {
  if (reply.text === '') return 'the reply was empty';
  if (reply.output_tokens !== output_tokens) return `the reply had ${reply.output_tokens} of ${output_tokens} tokens`;
  if (reply.input_tokens !== input_tokens) return `the engine read ${reply.input_tokens} of ${input_tokens} tokens`;
  return undefined;
}
