import { z } from 'zod';
import { Refusal } from '../support/errors.js';
import { longList, numeric } from '../parsing/fields.js';

export const MAX_STOPPING_WORDS = 32;
export const MAX_BEST_OF = 16;

export const generationParams = z.strictObject({
  temperature: numeric(z.number().min(0)),
  top_p: numeric(z.number().gt(0).max(1)),
  min_p: numeric(z.number().min(0).max(1)),
  top_k: numeric(z.int32().min(1)),
  presence_penalty: numeric(z.number().min(-2).max(2)),
  frequency_penalty: numeric(z.number().min(-2).max(2)),
  stopping_words: longList(z.array(z.string().min(1).max(200)).max(MAX_STOPPING_WORDS)),
  max_input_tokens: numeric(z.int32().min(1)),
  max_output_tokens: numeric(z.int32().min(1)),
  best_of: numeric(z.int().min(1).max(MAX_BEST_OF)),
});
export type GenerationParams = z.output<typeof generationParams>;

const DEFAULT_INPUT_TOKENS = 1024;
const DEFAULT_OUTPUT_TOKENS = 64;

/**
 * Fills in the defaults, whose token limits shrink to fit `context`. Limits that the user chose are kept or refused.
 * A model's own chat template says how a turn ends, so it needs no stopping word.
 */
export function resolveGenerationParams(
  chosen: Partial<GenerationParams>,
  context: { tokens: number; limitedBy: string },
  { ownTemplate = false, scores = false } = {},
): GenerationParams {
  if (scores && (chosen.best_of ?? 1) > 1)
    throw new Refusal('It writes no replies to choose among. Leave best_of out.');
  const roomForOutput = chosen.max_input_tokens ? context.tokens - chosen.max_input_tokens : context.tokens / 2;
  // A score takes no room in the context.
  const output = scores
    ? 0
    : (chosen.max_output_tokens ?? Math.max(1, Math.min(DEFAULT_OUTPUT_TOKENS, Math.floor(roomForOutput))));
  const input = chosen.max_input_tokens ?? Math.max(1, Math.min(DEFAULT_INPUT_TOKENS, context.tokens - output));
  if (input + output > context.tokens) {
    throw new Refusal(
      `max_input_tokens (${input}) and max_output_tokens (${output}) add up to more than ${context.limitedBy} ` +
        `(${context.tokens} tokens). Lower them in generation_params, or leave them out.`,
    );
  }
  return {
    temperature: 1,
    top_p: 1,
    min_p: 0,
    top_k: 40,
    presence_penalty: 0,
    frequency_penalty: 0,
    best_of: 1,
    ...chosen,
    stopping_words: [...new Set(chosen.stopping_words ?? (ownTemplate ? [] : ['\n']))],
    max_input_tokens: input,
    max_output_tokens: scores ? 1 : output,
  };
}
