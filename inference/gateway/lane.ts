/** One model's requests: as many at once as its slots hold, and the rest in the order they came. */
export class Lane {
  /** Requests that run or wait, and those that will ask it as their reward model. */
  users = 0;
  private taken = 0;
  /** What lets each go on, with the slots that it needs. */
  private readonly queue = new Map<() => void, number>();

  constructor(private width: number) {}

  isFull(slots: number, maxQueue: number): boolean {
    return !this.isFree(slots) && this.queue.size >= maxQueue;
  }

  async run<Result>(slots: number, signal: AbortSignal, work: () => Promise<Result>): Promise<Result> {
    signal.throwIfAborted();
    if (this.isFree(slots)) this.taken += slots;
    else await this.turn(slots, signal);
    try {
      return await work();
    } finally {
      this.taken -= slots;
      this.admit();
    }
  }

  resize(width: number): void {
    this.width = width;
    this.admit();
  }

  private isFree(slots: number): boolean {
    return this.queue.size === 0 && this.taken + slots <= this.width;
  }

  private admit(): void {
    for (const [next, slots] of this.queue) {
      if (this.taken + slots > this.width) return;
      this.taken += slots;
      this.queue.delete(next);
      next();
    }
  }

  private turn(slots: number, signal: AbortSignal): Promise<void> {
    return new Promise((resolve, reject) => {
      this.queue.set(resolve, slots);
      signal.addEventListener('abort', () => {
        if (!this.queue.delete(resolve)) return;
        reject(signal.reason as Error);
        this.admit();
      });
    });
  }
}
