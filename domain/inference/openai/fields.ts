// What OpenAI's requests share. A field that would change the answer is honoured or refused, and so is one that is unknown.
import { z } from 'zod';
import { longList } from '../../parsing/fields.js';
import { generationParams, MAX_BEST_OF } from '../generation.js';

/** The limit on a body, which follows `engine.max_context`, is its limit too. */
export const text = z.string();
export const modelName = z.string().min(1).max(200).describe("A submission's id, or an alias");
export const topLogprobs = z.int().min(0).max(20);

/** One text or one list of token ids, or up to `most` of either. It gives a list. */
export function textsOrTokens(most: number): z.ZodType<(string | number[])[]> {
  const tokens = longList(z.array(z.int32().min(0)).min(1));
  const one = z.union([text, tokens], 'must be a text, a list of token ids, or a list of either');
  const listed = (given: unknown): unknown =>
    given === undefined || (Array.isArray(given) && typeof given[0] !== 'number') ? given : [given];
  return z.preprocess(listed, longList(z.array(one).min(1).max(most)));
}

/** For a field that cannot change the answer. */
export const ignored = z.unknown().optional().describe('Has no effect');

export const stickyKey = z
  .unknown()
  .optional()
  .describe('Keeps one user with one model, where an alias splits its traffic');

/** For a field that is taken only at the values that ask for nothing. */
export function only(neutral: unknown[], advice = 'Leave it out'): z.ZodOptional<z.ZodUnknown> {
  const spellings = [null, ...neutral].map((value) => JSON.stringify(value));
  return z
    .unknown()
    .refine((value) => spellings.includes(JSON.stringify(value ?? null)), `is not supported. ${advice}`)
    .optional();
}

/** Clients send null for what their user left unset. */
export function openAiObject<Shape extends z.ZodRawShape>(shape: Shape): z.ZodType<z.output<z.ZodObject<Shape>>> {
  return z.object(shape).catchall(only([]));
}

const own = generationParams.shape;

export const sampling = z.object({
  model: modelName,
  temperature: own.temperature.nullish(),
  top_p: z.union([z.literal(0), own.top_p], 'must be from 0 to 1').nullish(),
  top_k: z.union([z.literal([0, -1]), own.top_k], 'must be a whole number, or 0 for no limit').nullish(),
  min_p: own.min_p.nullish(),
  presence_penalty: own.presence_penalty.nullish(),
  frequency_penalty: own.frequency_penalty.nullish(),
  stop: z.preprocess((stop) => (typeof stop === 'string' ? [stop] : stop), own.stopping_words.nullish()),
  n: z.int().min(1).max(MAX_BEST_OF).nullish().describe('With a reward model, the best so many'),
  best_of: own.best_of.nullish(),
  seed: z.number().nullish(),
  logit_bias: z.record(z.string().regex(/^\d{1,9}$/, 'must be a token id'), z.number().min(-100).max(100)).nullish(),
  stream: z.boolean().nullish(),
  stream_options: z.object({ include_usage: z.boolean().nullish() }).nullish(),
  candidates: z.boolean().optional().describe('Also give model_input, and every sampled reply with its score'),
  user: stickyKey,
  repetition_penalty: only([1], 'Use frequency_penalty or presence_penalty'),
});
export type Sampling = z.output<typeof sampling>;

export const openAiError = z.object({
  error: z.object({ message: z.string(), type: z.string(), param: z.string().nullable(), code: z.string() }),
});
