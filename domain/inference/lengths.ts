import { z } from 'zod';
import type { ModelFacts } from '../checkpoint/inspection.js';
import { Refusal } from '../support/errors.js';
import type { ChatReply } from './chat.js';
import type { GenerationParams } from './generation.js';

/** How long a request may be, in tokens. */
export const lengths = z.object({
  context: z.int().describe('The prompt and the reply together'),
  input: z.int(),
  output: z.int(),
  cuts_history: z.boolean().describe('Whether an input on /v1 that is over `input` is cut. Otherwise it is refused'),
  limited_by: z.string().optional().describe("Why the context is less than the model's, if no limits chose it"),
});
export type Lengths = z.output<typeof lengths>;

export type TokenLimits = Pick<GenerationParams, 'max_input_tokens' | 'max_output_tokens'>;

interface Limited {
  lengths?: Lengths;
  model: Pick<ModelFacts, 'scoring'>;
  generation_params: GenerationParams;
}

/** A request with these gets all that its submission allows. */
export const NO_LIMITS: TokenLimits = { max_input_tokens: 2 ** 31 - 1, max_output_tokens: 2 ** 31 - 1 };

/** The share of the context that a long history leaves to a reply which may be as long. */
export const REPLY_SHARE = 1 / 4;
/** The working memory of a batch grows with its length, and no estimate covers that. */
const LONGEST_POOLED = 2048;

/** A prompt that may not be cut, or has no formatter to say what may be. */
export class PromptTooLong extends Refusal {}

/** The context that a model would get if memory were free. */
export function longestContext(
  {
    context_length,
    short_context = Infinity,
    scoring,
  }: Pick<ModelFacts, 'context_length' | 'short_context' | 'scoring'>,
  max_context: number,
): { tokens: number; limitedBy?: string } {
  const bounds: [tokens: number, limitedBy?: string][] = [
    [context_length],
    [max_context, 'the setting engine.max_context'],
    // llama.cpp is given one token more than the context.
    [short_context - 1, 'its longrope, which past that changes short replies too. Set the token limits for more'],
    [scoring ? LONGEST_POOLED : Infinity, 'its inputs being read in one batch. Set max_input_tokens for more'],
  ];
  const [tokens, limitedBy] = bounds.reduce((least, bound) => (bound[0] < least[0] ? bound : least));
  return { tokens, limitedBy };
}

/** A limit that the submission leaves out is all that the context has room for. */
export function resolveLengths(
  chosen: Partial<TokenLimits>,
  { scoring }: Pick<ModelFacts, 'scoring'>,
  { tokens: context, limitedBy: limited_by }: { tokens: number; limitedBy?: string },
): Lengths {
  if (scoring) return { context, input: context, output: 0, cuts_history: false, limited_by };
  const { max_input_tokens: input = context - 1, max_output_tokens: output = context - 1 } = chosen;
  return { context, input, output, cuts_history: chosen.max_input_tokens !== undefined, limited_by };
}

/** One without `lengths` has only its limits: it set them all, is a judge, or was stored by 0.1.0. */
export function lengthsOf({ lengths, model, generation_params }: Limited): Lengths {
  const input = generation_params.max_input_tokens;
  const output = model.scoring ? 0 : generation_params.max_output_tokens;
  return lengths ?? { context: input + output, input, output, cuts_history: true };
}

/** The limits that a request on Slipway's own route asks for, within those of its submission. */
export function limitsWithin(model: Limited, asked: TokenLimits): TokenLimits {
  const { context, input, output } = lengthsOf(model);
  const max_output_tokens = Math.min(asked.max_output_tokens, output);
  const besideReply = context - Math.min(max_output_tokens, Math.ceil(context * REPLY_SHARE));
  const most = Math.max(model.generation_params.max_input_tokens, Math.min(input, besideReply));
  return { max_input_tokens: Math.min(asked.max_input_tokens, most), max_output_tokens };
}

export function lengthsText({ context, input, output, cuts_history, limited_by }: Lengths): string {
  return [
    `${context} tokens`,
    cuts_history && `, with input cut to ${input}`,
    output > 0 && output < context - 1 && `, ${cuts_history ? 'and' : 'with'} replies of at most ${output}`,
    limited_by && `. It is limited by ${limited_by}`,
  ]
    .filter(Boolean)
    .join('');
}

/** What a person who chats should be told of a reply. */
export function cutsIn(
  reply: Pick<ChatReply, 'truncated' | 'finish_reason' | 'input_tokens' | 'output_tokens'>,
): string[] {
  const { truncated, finish_reason, input_tokens, output_tokens } = reply;
  return [
    ...(truncated ? [`The conversation was cut to fit, so the model read only ${input_tokens} tokens of it.`] : []),
    ...(finish_reason === 'length'
      ? [`The reply was cut at ${output_tokens} tokens, which is all that it may have.`]
      : []),
  ];
}

/** The most tokens that the reply to this prompt may have. */
export function roomForReply({ context, input, output }: Lengths, prompt: number, max_tokens?: number): number {
  if (prompt > input) {
    throw new PromptTooLong(`The prompt has ${prompt} tokens, and this model takes at most ${input}. Shorten it.`);
  }
  const wanted = Math.min(max_tokens ?? context - prompt, output);
  if (prompt + wanted <= context) return wanted;
  throw new PromptTooLong(
    `The prompt has ${prompt} tokens and max_tokens is ${max_tokens}, but this model's context is ${context} tokens. ` +
      'Shorten the prompt, or lower max_tokens.',
  );
}
