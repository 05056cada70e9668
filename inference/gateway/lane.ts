/** One model's requests: as many at once as it has slots, and the rest in the order they came. */
export class Lane {
  /** Requests that run or wait, and those that will ask it as their reward model. */
  users = 0;
  private running = 0;
  private readonly queue = new Set<() => void>();

  constructor(private width: number) {}

  isFull(maxQueue: number): boolean {
    return this.running >= this.width && this.queue.size >= maxQueue;
  }

  async run<Result>(signal: AbortSignal, work: () => Promise<Result>): Promise<Result> {
    signal.throwIfAborted();
    if (this.running < this.width) this.running++;
    else await this.turn(signal);
    try {
      return await work();
    } finally {
      this.running--;
      this.admit();
    }
  }

  resize(width: number): void {
    this.width = width;
    this.admit();
  }

  private admit(): void {
    for (const next of this.queue) {
      if (this.running >= this.width) return;
      this.running++;
      this.queue.delete(next);
      next();
    }
  }

  private turn(signal: AbortSignal): Promise<void> {
    return new Promise((resolve, reject) => {
      this.queue.add(resolve);
      signal.addEventListener('abort', () => this.queue.delete(resolve) && reject(signal.reason as Error));
    });
  }
}
