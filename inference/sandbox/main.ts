// A thread of the sandbox. It says once that it is ready, and then answers each call in turn.
import { workerData, type MessagePort } from 'node:worker_threads';
import { TASKS } from './tasks.js';
import type { Call } from './thread.js';

const port = workerData as MessagePort;
let done = Promise.resolve();

port.on('message', (calls: Call[]) => {
  for (const { task, args } of calls) {
    const run = TASKS[task] as (...args: unknown[]) => unknown;
    done = done.then(async () => port.postMessage(await run(...args)));
  }
});
port.postMessage('ready');
