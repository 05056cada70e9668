import { z } from 'zod';
import { generationParams } from '../generation.js';
import { only, openAiObject, sampling, text } from './fields.js';

export const completionRequest = openAiObject({
  ...sampling.shape,
  prompt: z.union([text, z.tuple([text])], 'must be one text'),
  max_tokens: generationParams.shape.max_output_tokens.nullish(),
  echo: only([false]),
  suffix: only(['']),
});
export type CompletionRequest = z.output<typeof completionRequest>;
