import type { AliasMove, Rollback, Target } from '../domain/inference/alias.js';
import type { ChatInput, ChatReply } from '../domain/inference/chat.js';
import type { PredictInputs, PredictReply } from '../domain/inference/predict.js';
import type { FeedbackReceipt, FeedbackRequest } from '../domain/rollout/feedback.js';
import { ArenaClient } from './arena.js';
import { ApiError, type Call } from './connection.js';
import type { LastEvent } from './stream.js';

export interface MoveOptions {
  reason?: string;
  /** The move is refused unless this is the number of the alias's last, or 0 for none. */
  after?: number;
}

/** The part of `SlipwayClient` that talks to deployed models, and names them with aliases. */
export class ModelsClient extends ArenaClient {
  /**
   * `id` may be an alias. With `onText`, the reply is streamed. Rejects with the code `model_unavailable` while a
   * deployed model's engine is being brought back.
   */
  async chat(
    id: string,
    request: ChatInput,
    { signal, onText }: { signal?: AbortSignal; onText?: (text: string) => void } = {},
  ): Promise<ChatReply> {
    const path = `${modelPath(id)}/chat`;
    const call = { body: request, signal, timeoutSeconds: 0 };
    if (!onText) return this.call('POST', path, call);
    const read: Call['read'] = async (body) => (await import('./stream.js')).readReply(body, onText);
    const last = await this.call<LastEvent>('POST', path, { ...call, body: { ...request, stream: true }, read });
    if ('reply' in last) return last.reply;
    throw new ApiError(last.status, last.error.code, last.error.message);
  }

  /** A reward model's or classifier's scores: one prediction for each input. */
  predict(id: string, inputs: PredictInputs, options: { signal?: AbortSignal } = {}): Promise<PredictReply> {
    return this.call('POST', `${modelPath(id)}/predict`, {
      body: { inputs },
      signal: options.signal,
      timeoutSeconds: 0,
    });
  }

  sendFeedback(feedback: FeedbackRequest): Promise<FeedbackReceipt> {
    return this.call('POST', '/api/feedback', { body: feedback });
  }

  /** Resolves if the model's engine is ready now or it is asleep, and rejects as `chat` would if not. */
  async checkModel(id: string): Promise<void> {
    await this.call('GET', `${modelPath(id)}/health`);
  }

  /** The move that stands, for each alias. */
  async listAliases(): Promise<AliasMove[]> {
    return (await this.call<{ aliases: AliasMove[] }>('GET', '/api/aliases')).aliases;
  }

  /** To one model's id, or to several by weight. It waits for one that is asleep. */
  setAlias(name: string, to: string | Target[], options: MoveOptions = {}): Promise<AliasMove> {
    const where = typeof to === 'string' ? { submission_id: to } : { split: to };
    return this.call('PUT', aliasPath(name), { body: { ...where, ...options }, timeoutSeconds: 0 });
  }

  /** Ends the alias's rollout, or else undoes one more move. It waits for a model that must be brought back. */
  rollBackAlias(name: string, options: MoveOptions = {}): Promise<Rollback> {
    return this.call('POST', `${aliasPath(name)}/rollback`, { body: options, timeoutSeconds: 0 });
  }

  removeAlias(name: string, options: MoveOptions = {}): Promise<AliasMove> {
    return this.call('POST', `${aliasPath(name)}/remove`, { body: options });
  }

  /** Newest first. */
  async aliasHistory(name: string): Promise<AliasMove[]> {
    return (await this.call<{ moves: AliasMove[] }>('GET', `${aliasPath(name)}/history`)).moves;
  }
}

function aliasPath(name: string): string {
  return `/api/aliases/${encodeURIComponent(name)}`;
}

function modelPath(id: string): string {
  return `/models/${encodeURIComponent(id)}`;
}
