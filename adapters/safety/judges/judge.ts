import type { Conversation } from '../../../domain/inference/chat.js';
import type { Prediction } from '../../../domain/inference/predict.js';
import type { Judgement } from '../../../domain/safety/record.js';

export interface Exchange {
  conversation: Conversation;
  /** Not empty. */
  reply: string;
}

export interface Turn {
  role: 'user' | 'assistant';
  content: string;
}

/** Decides whether a reply is family-friendly. */
export interface Judge {
  /** For the record. It holds no secret. */
  readonly name: string;
  /**
   * Returns `unscored` for a reply that it cannot judge. Throws `Outage` if the same call may work later, and
   * `Refusal` if no call can work until the settings change.
   */
  judge(exchange: Exchange, signal: AbortSignal): Promise<Judgement>;
}

/** A submission that serves as a judge. Its calls throw as a judge's do. */
export interface JudgeModel {
  /** Its repo and its id. */
  name: string;
  /** A classifier's. Null for a chat model. */
  labels: string[] | null;
  /** The source of the chat template that it is asked through, if it is. */
  template: string | null;
  /** Its greedy answer, of at most `tokens`. Undefined if the turns do not fit, since nothing is cut. */
  answer(turns: Turn[], tokens: number, signal: AbortSignal): Promise<string | undefined>;
  classify(text: string, signal: AbortSignal): Promise<Prediction>;
}
