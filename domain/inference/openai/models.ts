import { z } from 'zod';
import { MODEL_KINDS } from '../../checkpoint/inspection.js';

export const openAiModel = z.object({
  id: z.string(),
  object: z.literal('model'),
  created: z.int(),
  owned_by: z.string(),
  submission_id: z.string().describe('For an alias, where it leads now'),
  kind: z.enum(MODEL_KINDS),
  context_length: z.int().describe('The most tokens of a prompt and its reply together'),
  max_model_len: z.int().describe("The same, under vLLM's name"),
  max_input_tokens: z.int(),
  max_output_tokens: z.int(),
});
export type OpenAiModel = z.output<typeof openAiModel>;
