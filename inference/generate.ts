import { EngineError, type Completion, type CompletionRequest } from '../adapters/engine/engine.js';
import type { Endpoint } from '../adapters/runtime/runtime.js';
import { Refusal } from '../domain/support/errors.js';
import type { Steering } from '../domain/inference/dialogue.js';
import type { PredictInput } from '../domain/inference/predict.js';
import { textPastOf } from './prompt/false-ends.js';
import { predict } from './predict.js';
import { RewardError, tokenizerOf, type ServedModel, type Serving } from './served.js';
import { endTokensOf } from './prompt/turn-end.js';

export interface GenerateOptions extends Steering, Pick<CompletionRequest, 'seed'> {
  signal?: AbortSignal;
  /** Called with each piece as it comes, but only if a single reply is sampled. */
  onText?: CompletionRequest['onText'];
  /** How many replies are wanted. Default 1. */
  replies?: number;
  /** Default true. A measurement turns it off. */
  prompt_cache?: boolean;
  /** For a measurement: write exactly this many tokens. */
  output_tokens?: number;
}

export interface Candidate extends Completion {
  /** The reward model's, if it was asked. */
  score?: number;
}

export interface Prompt {
  tokens: number[];
  /** What the reward model reads for a reply. */
  answered: (reply: string) => PredictInput;
}

/** The step from tokens to replies, best first. Users' requests, the checks and the profile all take it. */
export async function generate(
  serving: Serving,
  served: ServedModel,
  endpoint: Endpoint,
  prompt: Prompt,
  options: GenerateOptions = {},
): Promise<Candidate[]> {
  const { best_of } = served.generation_params;
  const count = Math.max(best_of, options.replies ?? 1);
  const replies = await sample(serving, served, endpoint, prompt.tokens, count, options);
  if (best_of === 1) return replies;
  return ranked(serving, served, replies, { ...prompt, said: ({ text }) => text, signal: options.signal });
}

/** Best first, by the model's reward model. */
export async function ranked<Reply extends Completion>(
  serving: Serving,
  { reward }: ServedModel,
  replies: Reply[],
  { answered, said, signal }: Pick<Prompt, 'answered'> & { said: (reply: Reply) => string; signal?: AbortSignal },
): Promise<(Reply & Candidate)[]> {
  if (!reward) throw new Refusal('best_of needs a reward model. Resubmit it with best_of and reward_model.');
  const inputs = replies.map((reply) => answered(said(reply)));
  const predictions = await predict(serving, reward, inputs, { signal }).catch((error: unknown) => {
    throw error instanceof EngineError ? new RewardError(reward.id, error) : error;
  });
  // A reward model may well prefer silence.
  const speaks = (reply: Reply): number => Number(said(reply).trim() !== '');
  return replies
    .map((reply, index) => ({ ...reply, score: predictions[index]!.reward! }))
    .sort((a, b) => speaks(b) - speaks(a) || b.score - a.score);
}

export async function sample(
  serving: Serving,
  served: ServedModel,
  endpoint: Endpoint,
  prompt: number[],
  wanted: number,
  { signal, prompt_cache = true, output_tokens, seed, onText, json_schema, logit_bias, top_logprobs }: GenerateOptions,
): Promise<Completion[]> {
  const { engines } = serving;
  const { engine, generation_params, slots } = served;
  const params = { ...generation_params, max_output_tokens: output_tokens ?? generation_params.max_output_tokens };
  const ends =
    output_tokens === undefined
      ? {
          end_tokens: await endTokensOf(served),
          model: served.model,
          textPast: textPastOf(serving, served, tokenizerOf(serving, served, endpoint, signal)),
        }
      : { ignore_end: true };
  const request = { prompt, params, prompt_cache, json_schema, logit_bias, top_logprobs, ...ends };
  engines[engine].vet?.(params);
  if (wanted === 1) return engines[engine].complete(endpoint, { ...request, seed, onText }, signal);

  const replies: Completion[] = [];
  // The slots are as many as the submission's best_of, so only a request for more takes a second batch.
  while (replies.length < wanted) {
    const count = params.temperature === 0 ? 1 : Math.min(slots, wanted - replies.length);
    const own = seed === undefined ? undefined : seed + replies.length;
    const batch = await engines[engine].complete(endpoint, { ...request, count, seed: own }, signal);
    if (batch.length !== count) throw new EngineError(`the engine gave ${batch.length} of ${count} replies`, false);
    // Greedy replies are all the same, and vLLM refuses to write several.
    if (params.temperature === 0) return new Array<Completion>(wanted).fill(batch[0]!);
    replies.push(...batch);
  }
  return replies;
}
