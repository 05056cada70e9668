import type { Completion } from '../adapters/engine/engine.js';
import type { Conversation } from '../domain/chat.js';
import { Refusal } from '../domain/errors.js';
import { formatOf } from './format.js';
import { generate, type GenerateOptions } from './generate.js';
import { endpointOf, forFormatted, tokenizerOf, type ServedModel, type Serving } from './served.js';
import { fitInput } from './truncate.js';

export interface ChatOptions extends GenerateOptions {
  /** For a measurement: a length that replaces the submission's limit. The conversation must be longer. */
  input_tokens?: number;
}

export interface Reply extends Completion {
  model_input: string;
}

/** The one path to a chat model, for users and for the checks that measure what users get. */
export async function chat(
  serving: Serving,
  served: ServedModel,
  conversation: Conversation,
  { input_tokens, ...options }: ChatOptions = {},
): Promise<Reply> {
  const { model, formatter, generation_params } = served;
  if (model.scoring) throw new Refusal(`It is a ${model.kind} model, which gives scores and no replies. Use predict.`);
  const endpoint = await endpointOf(serving, served);
  const tokenizer = forFormatted(tokenizerOf(serving, served, endpoint, options.signal), served);
  const budget = input_tokens === undefined ? generation_params.max_input_tokens : Infinity;
  const input = await fitInput(conversation, formatOf(formatter, model), tokenizer, budget);

  const prompt = input_tokens === undefined ? input.tokens : input.tokens.slice(-input_tokens);
  return { ...(await generate(serving, served, endpoint, prompt, options)), model_input: input.text };
}
