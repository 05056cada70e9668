import { createRequire } from 'node:module';
import { MessageChannel, receiveMessageOnPort, Worker, type MessagePort } from 'node:worker_threads';
import { codeOf } from '../../domain/support/errors.js';
import type { Tasks } from './tasks.js';

export interface Call {
  task: keyof Tasks;
  args: unknown[];
}

export interface Job {
  call: Call;
  limitMs: number;
  resolve: (result: unknown) => void;
  reject: (error: unknown) => void;
}

const START_LIMIT_MS = 60_000;
const LIMITS = { maxOldGenerationSizeMb: 512, maxYoungGenerationSizeMb: 8 };

/** Does jobs in order. One that passes its time or memory is stopped with the thread, and the rest get a new one. */
export class Thread<Own extends Job> {
  private readonly unsent: Own[] = [];
  private jobs: Own[] = [];
  private running: { worker: Worker; port: MessagePort; isReady: boolean } | undefined;
  private timer: NodeJS.Timeout | undefined;

  /** `onStopped` gets the job at fault, and must see to those that waited behind it. */
  constructor(private readonly onStopped: (atFault: Own, behind: Own[]) => void) {}

  add(job: Own): void {
    // One message for a turn of the event loop, since each wakes the thread.
    if (this.unsent.push(job) === 1) setImmediate(() => this.send());
  }

  private send(): void {
    const batch = this.unsent.splice(0);
    (this.running ??= this.start()).port.postMessage(batch.map(({ call }) => call));
    if (this.jobs.push(...batch) === batch.length) this.watch();
  }

  private start(): NonNullable<typeof this.running> {
    const { port1: port, port2: theirs } = new MessageChannel();
    const options = { workerData: theirs, transferList: [theirs], resourceLimits: LIMITS, execArgv: [] };
    const worker = new Worker(createRequire(import.meta.url).resolve('#sandbox'), options);
    port.on('message', (result) => this.take(result)).unref();
    worker.on('error', (error) => worker === this.running?.worker && this.stop(error)).unref();
    return { worker, port, isReady: false };
  }

  private take(result: unknown): void {
    if (this.running!.isReady) this.jobs.shift()!.resolve(result);
    this.running!.isReady = true;
    this.watch();
  }

  /** The timer also keeps the process alive while a job is open. */
  private watch(): void {
    clearTimeout(this.timer);
    const [first] = this.jobs;
    if (!first) return;
    const { port, isReady } = this.running!;
    const expire = (): void => {
      // It may be this thread that was held up.
      const late = receiveMessageOnPort(port);
      if (late) this.take(late.message);
      else this.stop(isReady ? undefined : new Error('A thread for chat templates did not start'));
    };
    this.timer = setTimeout(expire, isReady ? first.limitMs : START_LIMIT_MS);
  }

  private stop(error?: Error): void {
    const { worker, port } = this.running!;
    for (let late; (late = receiveMessageOnPort(port));) this.take(late.message);
    const [first, ...behind] = this.jobs;
    clearTimeout(this.timer);
    port.close();
    worker.terminate().catch(() => undefined);
    this.running = undefined;
    this.jobs = [];
    if (!first) return;
    if (!error || codeOf(error) === 'ERR_WORKER_OUT_OF_MEMORY') this.onStopped(first, behind);
    else for (const job of [first, ...behind]) job.reject(error);
  }
}
