import { parentPort, Worker } from 'node:worker_threads';
import { codeOf, messageOf } from '../../domain/support/errors.js';

/** Tests import the source, but a thread runs only what was built. */
const DIST = new URL(import.meta.url.endsWith('.ts') ? '../../dist/' : '../../', import.meta.url);

type Answer<Result> = { result: Result } | { fault: { message: string; code: string | undefined } };

interface Thread<Result> {
  worker: Worker;
  /** A thread answers in the order in which it was asked. */
  waiting: { resolve: (result: Result) => void; reject: (error: unknown) => void }[];
}

/** Worker threads that run one module. Another starts only when all are busy, and idle ones keep no process alive. */
export class Threads<Task, Result> {
  private readonly threads = new Set<Thread<Result>>();

  /** `module` is a path from the project's root, to a file that calls `serveTasks`. It gets `data` as `workerData`. */
  constructor(
    private readonly module: string,
    private readonly limit: number,
    private readonly data?: unknown,
  ) {}

  run(task: Task): Promise<Result> {
    const [idlest] = [...this.threads].sort((a, b) => a.waiting.length - b.waiting.length);
    const thread = idlest && (idlest.waiting.length === 0 || this.threads.size >= this.limit) ? idlest : this.start();
    return new Promise((resolve, reject) => {
      thread.worker.postMessage(task);
      thread.worker.ref();
      thread.waiting.push({ resolve, reject });
    });
  }

  /** Gives back the memory of the threads that have nothing to do. */
  async stopIdle(): Promise<void> {
    const idle = [...this.threads].filter(({ waiting }) => waiting.length === 0);
    for (const thread of idle) this.threads.delete(thread);
    await Promise.all(idle.map(({ worker }) => worker.terminate()));
  }

  private start(): Thread<Result> {
    const worker = new Worker(new URL(this.module, DIST), {
      workerData: this.data,
      execArgv: [],
      // Left alone, each thread's garbage would grow to tens of megabytes.
      resourceLimits: { maxYoungGenerationSizeMb: 2 },
    });
    const thread: Thread<Result> = { worker, waiting: [] };
    const fail = (error: unknown): void => {
      this.threads.delete(thread);
      for (const { reject } of thread.waiting.splice(0)) reject(error);
    };
    worker.on('message', (answer: Answer<Result>) => {
      const asker = thread.waiting.shift();
      if (thread.waiting.length === 0) worker.unref();
      if ('result' in answer) asker?.resolve(answer.result);
      else asker?.reject(Object.assign(new Error(answer.fault.message), { code: answer.fault.code }));
    });
    worker.on('error', fail);
    worker.on('exit', (code) => fail(new Error(`The thread that ran ${this.module} ended with ${code}.`)));
    this.threads.add(thread);
    return thread;
  }
}

/** The other end of `Threads`. */
export function serveTasks<Task, Result>(work: (task: Task) => Result | Promise<Result>): void {
  const answer = async (task: Task): Promise<Answer<Result>> => {
    try {
      return { result: await work(task) };
    } catch (error) {
      return { fault: { message: messageOf(error), code: codeOf(error) } };
    }
  };
  let last = Promise.resolve();
  parentPort?.on('message', (task: Task) => {
    last = last.then(async () => parentPort?.postMessage(await answer(task)));
  });
}
