import type { Conversation } from '../domain/inference/chat.js';
import { lengthsOf, PromptTooLong } from '../domain/inference/lengths.js';
import { Refusal } from '../domain/support/errors.js';
import { formatOf } from './prompt/format.js';
import { generate, type Candidate, type GenerateOptions } from './generate.js';
import { endpointOf, forFormatted, tokenizerOf, type ServedModel, type Serving, type Tokenize } from './served.js';
import { fitInput } from './prompt/truncate.js';
import { withTurnText } from './prompt/turn-end.js';

export interface ChatOptions extends GenerateOptions {
  /** For a measurement: a length that replaces the submission's limit. The conversation must be longer. */
  input_tokens?: number;
  /** Throw `PromptTooLong` for a conversation that does not fit, and cut nothing. */
  whole?: boolean;
}

/** The best reply, and what it was chosen from. */
export interface Reply extends Candidate {
  model_input: string;
  truncated: boolean;
  /** Best first. */
  candidates: Candidate[];
}

/** The one path to a chat model, for users and for the checks that measure what users get. */
export async function chat(
  serving: Serving,
  served: ServedModel,
  conversation: Conversation,
  { input_tokens, whole, ...options }: ChatOptions = {},
): Promise<Reply> {
  const { model, formatter, generation_params } = refuseUnlessWriter(served);
  const endpoint = await endpointOf(serving, served);
  const tokenizer = forFormatted(tokenizerOf(serving, served, endpoint, options.signal), served);
  const budget = input_tokens === undefined ? generation_params.max_input_tokens : Infinity;
  const format = await formatOf(formatter, model);
  const { text, tokens, truncated } = await fitInput(conversation, format, tokenizer, budget);
  if (whole && truncated) throw new PromptTooLong(`The conversation has more than max_input_tokens (${budget}).`);

  const prompt = { tokens: tokens.slice(-(input_tokens ?? Infinity)), answered: answering(conversation) };
  // A measurement's own length may be past the context, and the engine has been given room for it.
  const room = input_tokens === undefined ? lengthsOf(served).context - tokens.length : Infinity;
  const max_output_tokens = Math.min(generation_params.max_output_tokens, room);
  const within = { ...served, generation_params: { ...generation_params, max_output_tokens } };
  const candidates = await generate(serving, await withTurnText(within), endpoint, prompt, options);
  return { ...candidates[0]!, model_input: text, truncated, candidates };
}

/** The tokens of a text that is to be continued as it is, special tokens and all. */
export async function promptTokens(tokenize: Tokenize, { model }: ServedModel, text: string): Promise<number[]> {
  const hasOpening = model.bos_token !== null && text.startsWith(model.bos_token);
  const tokens = await tokenize(text, !hasOpening);
  if (tokens.length === 0) throw new Refusal('The prompt has no tokens.');
  return tokens;
}

export function answering(conversation: Conversation): (reply: string) => Conversation {
  const { chat_history, bot_name: sender } = conversation;
  return (reply) => ({ ...conversation, chat_history: [...chat_history, { sender, message: reply.trim() }] });
}

export function refuseUnlessWriter(served: ServedModel): ServedModel {
  const { scoring, kind } = served.model;
  if (scoring?.embedding) throw new Refusal('It is an embedding model, which gives no replies. Use /v1/embeddings.');
  if (scoring) throw new Refusal(`It is a ${kind} model, which gives scores and no replies. Use predict.`);
  return served;
}
