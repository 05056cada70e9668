import { z } from 'zod';

export const openAiModel = z.object({
  id: z.string(),
  object: z.literal('model'),
  created: z.int(),
  owned_by: z.string(),
  submission_id: z.string().describe('For an alias, where it leads now'),
  kind: z.enum(['chat', 'reward', 'classifier']),
});
export type OpenAiModel = z.output<typeof openAiModel>;
