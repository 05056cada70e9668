import {
  ApiError,
  type ChatInput,
  type ChatReply,
  type PredictInputs,
  type PredictReply,
  type SlipwayClient,
} from '../../client/api.js';
import { NO_LIMITS } from '../../domain/inference/lengths.js';
import type { Context } from '../support/context.js';
import { retryWhileEngineRestarts } from '../support/waiting.js';
import type { ReplyPrinter } from './view/reply.js';

export const NAMES = { user_name: 'User', bot_name: 'Assistant' };

interface Turn {
  history?: ChatInput['chat_history'];
  generation_params?: ChatInput['generation_params'];
  signal?: AbortSignal;
  printer?: ReplyPrinter;
}

export type Ask = (message: string, turn?: Turn) => Promise<ChatReply>;

export function createAsk(
  { terminal }: Context,
  client: SlipwayClient,
  id: string,
  { memory, candidates, preview }: Pick<ChatInput, 'memory' | 'candidates' | 'preview'> = {},
): Ask {
  return (message, { history = [], generation_params = NO_LIMITS, signal, printer } = {}) => {
    const request = {
      ...NAMES,
      memory,
      candidates,
      preview,
      generation_params,
      chat_history: [...history, { sender: NAMES.user_name, message }],
    };
    let hasBegun = false;
    const onText = printer && ((text: string) => ((hasBegun = true), printer.write(text)));
    // Another try would print a second reply after half of the first.
    const lastIfBegun = (error: unknown): never => {
      throw hasBegun && error instanceof ApiError ? new ApiError(error.status, 'engine_error', error.message) : error;
    };
    return retryWhileEngineRestarts(
      () =>
        client
          .chat(id, request, { signal, onText })
          .catch(lastIfBegun)
          .finally(() => printer?.end()),
      () => terminal.note(`The engine of ${id} is being brought back. Waiting for up to a minute.`),
    );
  };
}

export function askForScores(
  { terminal }: Context,
  client: SlipwayClient,
  id: string,
  inputs: PredictInputs,
): Promise<PredictReply> {
  return retryWhileEngineRestarts(
    () => client.predict(id, inputs),
    () => terminal.note(`The engine of ${id} is being brought back. Waiting for up to a minute.`),
  );
}
