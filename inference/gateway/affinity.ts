import { createHash, randomUUID } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import type { Target } from '../../domain/inference/alias.js';
import { USER_GROUPS } from '../../domain/rollout/stored.js';

/** The user's first message, and what the model is said to have replied so far. */
interface Conversation {
  opening: string;
  replies: string[];
}

/** What a request shows of who is asking. */
export interface Asker {
  user?: unknown;
  conversation?: () => Conversation;
}

export interface Seat {
  /** Requests with the same key go to the same model. */
  key: string;
  /** Call it with the reply, so that the conversation's next request gets this key again. */
  remember?: (reply: string) => void;
}

const REMEMBERED = 50_000;

/**
 * A conversation is known by its opening, on which all servers agree. But many may open alike, as after "Hi" or a few
 * worked examples, and must not all go to one model. Those are drawn by lot, and known again by the reply that they got.
 */
export class Affinity {
  private readonly depths = new LRUCache<string, number>({ max: REMEMBERED });
  private readonly keys = new LRUCache<string, string>({ max: REMEMBERED });

  seatOf({ user, conversation }: Asker): Seat {
    if ((typeof user === 'string' && user) || typeof user === 'number') return { key: String(user) };
    if (!conversation) return { key: randomUUID() };
    const { opening: text, replies } = conversation();
    const opening = digestOf(text);
    const after = (depth: number, reply: string): string => digestOf([opening, depth, reply.trim()]);

    const deepest = this.depths.get(opening) ?? -1;
    this.depths.set(opening, Math.max(deepest, replies.length));
    const known = replies.length > 0 ? this.keys.get(after(replies.length, replies.at(-1)!)) : undefined;
    const key = known ?? (replies.length > deepest ? opening : randomUUID());
    return { key, remember: (reply) => void this.keys.set(after(replies.length + 1, reply), key) };
  }
}

/** Weighted rendezvous hashing. When a model's share grows, it loses none of its keys. */
export function targetFor(key: string, targets: Target[]): string {
  const scoreOf = ({ submission_id, weight }: Target): number => {
    const uniform = (createHash('sha256').update(`${submission_id} ${key}`).digest().readUInt32BE() + 0.5) / 2 ** 32;
    return weight / -Math.log(uniform);
  };
  const scores = targets.map(scoreOf);
  return targets[scores.indexOf(Math.max(...scores))]!.submission_id;
}

export function groupOf(key: string): number {
  return createHash('sha256').update(key).digest().readUInt32BE() % USER_GROUPS;
}

export function conversationIn(messages: { role: string; text: string }[]): Conversation {
  // Not the system message, which may have the time in it.
  const opening = messages.find(({ role }) => role === 'user')?.text ?? '';
  return { opening, replies: messages.filter(({ role }) => role === 'assistant').map(({ text }) => text) };
}

function digestOf(value: unknown): string {
  return createHash('sha256').update(JSON.stringify(value)).digest('base64').slice(0, 16);
}
