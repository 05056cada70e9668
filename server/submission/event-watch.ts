import { setTimeout as sleep } from 'node:timers/promises';
import type { Events } from '../../adapters/records/submission/events.js';

const POLL_MS = 40;

interface Follower {
  id: string;
  after: number;
  /** No event up to this cursor is news to it. */
  seen: number;
  wake: () => void;
  fail: (error: unknown) => void;
}

/** Waits for events on behalf of any number of requests, with one query each poll for them all. */
export class EventWatch {
  private readonly followers = new Set<Follower>();
  private polling = false;

  constructor(private readonly events: Events) {}

  /** Returns when the submission has an event past `after`, the time is up, or `left` aborts. */
  async untilAfter(id: string, after: number, seconds: number, left: AbortSignal): Promise<void> {
    // In this order, so that no event falls between the two.
    const seen = await this.events.lastCursor();
    if ((await this.events.after(id, after, 1)).length > 0 || left.aborted) return;

    let follower!: Follower;
    const woken = new Promise<void>((wake, fail) => (follower = { id, after, seen, wake, fail }));
    const timer = setTimeout(follower.wake, seconds * 1000);
    left.addEventListener('abort', follower.wake);
    this.followers.add(follower);
    if (!this.polling) this.poll().catch(follower.fail);
    await woken.finally(() => {
      clearTimeout(timer);
      this.followers.delete(follower);
    });
  }

  private async poll(): Promise<void> {
    this.polling = true;
    for (await sleep(POLL_MS); this.followers.size > 0; await sleep(POLL_MS)) {
      const followers = [...this.followers];
      try {
        const latest = await this.events.latestAfter(Math.min(...followers.map(({ seen }) => seen)));
        const last = Math.max(...latest.values());
        for (const follower of followers) {
          if ((latest.get(follower.id) ?? 0) > follower.after) follower.wake();
          follower.seen = Math.max(follower.seen, last);
        }
      } catch (error) {
        for (const { fail } of followers) fail(error);
      }
    }
    this.polling = false;
  }
}
