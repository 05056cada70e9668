import type { Sampling } from '../../domain/inference/openai/fields.js';
import { withOverrides } from '../gateway/overrides.js';
import type { Receipt, Spent } from '../gateway/router.js';
import type { Candidate, GenerateOptions } from '../generate.js';
import type { ServedModel } from '../served.js';

/** Given, it gets the chunks of a stream, and the work's own result is not to be sent. */
export type Emit = ((chunk: object) => void) | undefined;

export interface Usage {
  prompt_tokens: number;
  completion_tokens: number;
  total_tokens: number;
}

const SEEDS = 2 ** 30;

/** The model with a request's sampling parameters over its submission's. */
export function sampledAs(served: ServedModel, request: Sampling): ServedModel {
  // The least share of the probability is the likeliest token alone.
  const nucleus = request.top_p === 0 ? { top_k: 1 } : { top_p: request.top_p ?? undefined };
  return withOverrides(served, {
    temperature: request.temperature ?? undefined,
    top_k: request.top_k === -1 ? 0 : (request.top_k ?? undefined),
    ...nucleus,
    min_p: request.min_p ?? undefined,
    presence_penalty: request.presence_penalty ?? undefined,
    frequency_penalty: request.frequency_penalty ?? undefined,
    best_of: request.best_of ?? undefined,
  });
}

export function optionsOf({ n, seed, logit_bias }: Sampling): Pick<GenerateOptions, 'replies' | 'seed' | 'logit_bias'> {
  return {
    replies: n ?? 1,
    seed: typeof seed === 'number' ? Math.abs(Math.trunc(seed)) % SEEDS : undefined,
    logit_bias: logit_bias && Object.keys(logit_bias).length > 0 ? logit_bias : undefined,
  };
}

export function headOf(
  idPrefix: string,
  { model, responseId }: Receipt,
): { id: string; created: number; model: string } {
  return { id: responseId(`${idPrefix}-`), created: Math.floor(Date.now() / 1000), model };
}

/** Each list has the replies to one prompt. As at OpenAI, every candidate's tokens count. */
export function usageOf(...replies: Candidate[][]): Usage {
  const prompt_tokens = replies.reduce((sum, [first]) => sum + first!.input_tokens, 0);
  const completion_tokens = replies.flat().reduce((sum, { output_tokens }) => sum + output_tokens, 0);
  return { prompt_tokens, completion_tokens, total_tokens: prompt_tokens + completion_tokens };
}

export function spentOn(replies: Candidate[][]): Spent {
  const { prompt_tokens, completion_tokens } = usageOf(...replies);
  return { input_tokens: prompt_tokens, output_tokens: completion_tokens, text: replies[0]![0]!.text };
}

/** What `candidates: true` adds to an answer. */
export function shownCandidates(model_input: string, candidates: Candidate[]): object {
  return { model_input, candidates: candidates.map(({ text, score = null }) => ({ model_output: text, score })) };
}
