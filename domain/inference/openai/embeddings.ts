import { z } from 'zod';
import { longList } from '../../parsing/fields.js';
import { ignored, modelName, openAiObject, text, textsOrTokens } from './fields.js';

/** OpenAI's limit. */
export const MAX_INPUTS = 2048;

const truncate = z.boolean().nullish().describe("Cut an input that is too long. Default: the submission's choice");

export const embeddingRequest = openAiObject({
  model: modelName,
  input: textsOrTokens(MAX_INPUTS).describe("A text, OpenAI's token ids for one (cl100k_base), or a list of either"),
  encoding_format: z.enum(['float', 'base64']).nullish(),
  dimensions: z.int32().min(1).nullish(),
  truncate,
  user: ignored,
});
export type EmbeddingRequest = z.output<typeof embeddingRequest>;

const document = z.union([text, z.object({ text }).transform((given) => given.text)], 'must be a text, or {text}');

/** OpenAI has no such route. This is the one of Cohere, Jina and vLLM. */
export const rerankRequest = openAiObject({
  model: modelName,
  query: text,
  documents: longList(z.array(document).min(1).max(MAX_INPUTS)),
  top_n: z.int32().min(1).nullish(),
  return_documents: z.boolean().nullish().describe('Default: true'),
  truncate,
  user: ignored,
});
export type RerankRequest = z.output<typeof rerankRequest>;
