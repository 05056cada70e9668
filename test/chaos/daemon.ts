import type { ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';

/** Keeps one process running, as a service manager would. */
export class Daemon {
  /** How it ended whenever no signal of ours was the cause. */
  readonly crashes: string[] = [];
  private child!: ChildProcess;
  private state: 'starting' | 'ready' | 'frozen' | 'ending' = 'starting';
  private downMs = 0;
  private readonly closing = new AbortController();
  private readonly kept: Promise<void>;

  constructor(
    readonly name: string,
    private readonly spawn: () => ChildProcess,
    private readonly answers: (pid: number) => Promise<unknown>,
    /** The signal that ends it at once, with all its processes. */
    readonly fatal: NodeJS.Signals = 'SIGKILL',
  ) {
    this.kept = this.keep();
  }

  get pid() {
    return this.child.pid!;
  }

  get isReady() {
    return this.state === 'ready' && this.isAlive();
  }

  /** Ends it, and starts it again after `downMs`. */
  end(signal: NodeJS.Signals, downMs: number) {
    this.state = 'ending';
    this.downMs = downMs;
    return this.child.kill(signal);
  }

  freeze(milliseconds: number) {
    const { child } = this;
    this.state = 'frozen';
    setTimeout(() => {
      if (child.kill('SIGCONT')) this.state = 'ready';
    }, milliseconds);
    return child.kill('SIGSTOP');
  }

  async close() {
    this.closing.abort();
    this.child.kill(this.fatal);
    await this.kept;
  }

  private isAlive() {
    return this.child.exitCode === null && this.child.signalCode === null;
  }

  private async keep() {
    const { signal } = this.closing;
    while (!signal.aborted) {
      this.child = this.spawn();
      const exited = once(this.child, 'exit');
      await this.becomeReady();
      const [code, cause] = await exited;
      if (this.state !== 'ending' && !signal.aborted) this.crashes.push(`${cause ?? `code ${code}`}`);
      await sleep(Math.max(this.downMs, 100), undefined, { signal }).catch(() => undefined);
    }
  }

  private async becomeReady() {
    this.state = 'starting';
    while (this.isAlive()) {
      if (await this.answers(this.pid).catch(() => false)) return void (this.state = 'ready');
      await sleep(100);
    }
  }
}
