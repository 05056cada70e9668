/** Runs tasks in the background, a limited number at once. The first failure is thrown by the next call. */
export class Tasks {
  private readonly running = new Set<Promise<void>>();
  private failure: { error: unknown } | undefined;

  constructor(private readonly limit: number) {}

  /** Resolves once the task has started. */
  async start(task: () => Promise<void>): Promise<void> {
    while (this.running.size >= this.limit) await Promise.race(this.running);
    if (this.failure) throw this.failure.error;
    const running: Promise<void> = task()
      .catch((error: unknown) => void (this.failure ??= { error }))
      .finally(() => this.running.delete(running));
    this.running.add(running);
  }

  /** Waits for one to end. False if none was running. */
  async next(): Promise<boolean> {
    if (this.running.size === 0) return false;
    await Promise.race(this.running);
    return true;
  }

  /** Waits until none is running, and never throws. */
  async settle(): Promise<void> {
    while (this.running.size > 0) await Promise.all(this.running);
  }

  async finish(): Promise<void> {
    await this.settle();
    if (this.failure) throw this.failure.error;
  }
}

/** Lends buffers that other threads can read. Left to the garbage collector, used ones would pile up to hundreds of megabytes. */
export class Buffers {
  private readonly free: Buffer[] = [];
  private made = 0;

  constructor(private readonly size: number) {}

  get lent(): number {
    return this.made - this.free.length;
  }

  take(): Buffer {
    if (this.free.length === 0) this.made++;
    return this.free.pop() ?? Buffer.from(new SharedArrayBuffer(this.size));
  }

  giveBack(buffer: Buffer): void {
    this.free.push(buffer);
  }
}
