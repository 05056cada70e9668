import type { Answer } from '../../adapters/engine/engine.js';
import type { Conversation } from '../../domain/inference/chat.js';
import type { Delta, Dialogue, Steering } from '../../domain/inference/dialogue.js';
import type { Candidate, GenerateOptions } from '../generate.js';

export interface RespondOptions extends Steering, Pick<GenerateOptions, 'signal' | 'seed' | 'replies'> {
  /** Left out, the reply runs to its end, or to that of the context. */
  max_tokens?: number;
  /** A `max_tokens` for which the context has no room is lowered, and not refused. */
  takesLess?: boolean;
  /** Besides the submission's stopping words. */
  stop?: string[];
  /** For a formatter's templates. */
  names?: Pick<Conversation, 'bot_name' | 'user_name'>;
  /** Gets all of each of the `replies`, in pieces. */
  onDelta?: (reply: number, delta: Delta) => void;
}

/** The replies come in the order they were sampled. */
export interface SampleOptions extends Omit<RespondOptions, 'replies' | 'onDelta'> {
  count: number;
  /** Slipway has added to the system message, so none of that may be cut. */
  keepsSystem?: boolean;
  /** Only with a `count` of 1, and not with `top_logprobs`. */
  onDelta?: (delta: Delta) => void;
}

export interface Replies {
  model_input: string;
  truncated: boolean;
  candidates: (Answer & Candidate)[];
}

/** A way to one model's replies. */
export type Writer = (dialogue: Dialogue, options: SampleOptions) => Promise<Replies>;
