import { z } from 'zod';
import { MAX_HISTORY, MAX_TEXT, name } from './chat.js';
import { longList } from '../parsing/fields.js';
import { generationParams, MAX_BEST_OF } from './generation.js';

// OpenAI's requests. Clients send many fields, so one that is unknown is ignored, unless ignoring it would mislead.

const text = z.string().max(MAX_TEXT);
const own = generationParams.shape;

function unsupported(isHarmless: (value: unknown) => boolean = () => false): z.ZodType<unknown> {
  const isEmpty = (value: unknown): boolean => typeof value === 'object' && Object.keys(value ?? {}).length === 0;
  return z
    .unknown()
    .refine((value) => !value || isEmpty(value) || isHarmless(value), 'is not supported. Leave it out')
    .optional();
}

const common = z.object({
  model: z.string().min(1).max(200).describe("A submission's id, or an alias"),
  temperature: own.temperature.nullish(),
  top_p: own.top_p.nullish(),
  presence_penalty: own.presence_penalty.nullish(),
  frequency_penalty: own.frequency_penalty.nullish(),
  max_tokens: own.max_output_tokens.nullish().describe("Cut to the submission's max_output_tokens"),
  stop: z.preprocess((stop) => (typeof stop === 'string' ? [stop] : stop), own.stopping_words.nullish()),
  n: z.int().min(1).max(MAX_BEST_OF).nullish().describe('With a reward model, the best so many'),
  seed: z.number().nullish(),
  stream: z.boolean().nullish(),
  stream_options: z.object({ include_usage: z.boolean().nullish() }).nullish(),
  logprobs: unsupported(),
  logit_bias: unsupported(),
  best_of: own.best_of.nullish(),
  top_k: own.top_k.nullish(),
  min_p: own.min_p.nullish(),
  candidates: z.boolean().optional().describe('Also give model_input, and every sampled reply with its score'),
});
export type OpenAiRequest = z.output<typeof common>;

export const completionRequest = common.extend({
  prompt: z.union([text, z.tuple([text])], 'must be one text'),
  echo: unsupported(),
  suffix: unsupported(),
});
export type CompletionRequest = z.output<typeof completionRequest>;

const message = z.object({
  role: z.enum(['system', 'developer', 'user', 'assistant']),
  content: z.union(
    [text, longList(z.array(z.object({ type: z.literal('text'), text })).max(100))],
    'must be a text, or a list of text parts',
  ),
});

export const chatCompletionRequest = common.extend({
  messages: longList(z.array(message).min(1).max(MAX_HISTORY)),
  max_completion_tokens: common.shape.max_tokens,
  tools: unsupported(),
  functions: unsupported(),
  response_format: unsupported((format) => (format as { type?: unknown }).type === 'text'),
  bot_name: name.default('Assistant').describe("For a formatter's templates"),
  user_name: name.default('User'),
});
export type ChatCompletionRequest = z.output<typeof chatCompletionRequest>;

export const openAiError = z.object({
  error: z.object({ message: z.string(), type: z.string(), param: z.string().nullable(), code: z.string() }),
});

export const openAiModel = z.object({
  id: z.string(),
  object: z.literal('model'),
  created: z.int(),
  owned_by: z.string(),
  submission_id: z.string().describe('For an alias, where it leads now'),
  kind: z.enum(['chat', 'reward', 'classifier']),
});
export type OpenAiModel = z.output<typeof openAiModel>;
