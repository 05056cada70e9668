import { Refusal } from '../support/errors.js';
import type { GenerationParams } from './generation.js';

/** How long a request on `/v1` may be, in tokens. */
export interface Lengths {
  /** The prompt and the reply together. */
  context: number;
  input: number;
  output: number;
  /** Whether a chat over `input` loses its oldest history. Otherwise it is refused. */
  cuts_history: boolean;
}

/** A prompt that may not be cut, or has no formatter to say what may be. */
export class PromptTooLong extends Refusal {}

/** A submission that was stored without `lengths` keeps the limits that it had. */
export function lengthsOf(model: { lengths?: Lengths; generation_params: GenerationParams }): Lengths {
  const { max_input_tokens: input, max_output_tokens: output } = model.generation_params;
  return model.lengths ?? { context: input + output, input, output, cuts_history: true };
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
