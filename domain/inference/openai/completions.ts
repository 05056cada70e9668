import { z } from 'zod';
import { only, openAiObject, sampling, textsOrTokens, topLogprobs } from './fields.js';

export const MAX_PROMPTS = 256;

export const completionRequest = openAiObject({
  ...sampling.shape,
  prompt: textsOrTokens(MAX_PROMPTS).describe('A text, a list of token ids, or a list of either'),
  max_tokens: z.int32().min(0).nullish(),
  logprobs: topLogprobs.nullish(),
  echo: z.boolean().nullish(),
  suffix: only(['']),
});
export type CompletionRequest = z.output<typeof completionRequest>;
