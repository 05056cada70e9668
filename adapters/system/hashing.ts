import { availableParallelism } from 'node:os';
import { hashNow, type Stretch } from './hash-task.js';
import { Threads } from './threads.js';

/** Four hash faster than most disks read. */
const THREADS = Math.min(availableParallelism(), 4);
const IDLE_MS = 2000;

const threads = new Threads<Stretch | Uint8Array, string>('adapters/system/hash-thread.js', THREADS);
let idling: NodeJS.Timeout | undefined;

/** Bytes in shared memory are hashed on another thread. Others would have to be copied there, which gains nothing. */
export function sha256OfBytes(bytes: Uint8Array): Promise<string> {
  return bytes.buffer instanceof SharedArrayBuffer ? onThread(bytes) : Promise.resolve(hashNow(bytes));
}

/** The SHA-256 of each stretch, several at once. Even when it fails, it is done with the file once it has settled. */
export async function sha256OfStretches(stretches: Stretch[], signal?: AbortSignal): Promise<string[]> {
  const hashes: string[] = [];
  const queue = stretches.entries();
  let failure: { error: unknown } | undefined;
  const lane = async (): Promise<void> => {
    for (const [index, stretch] of queue) {
      if (failure) return;
      signal?.throwIfAborted();
      hashes[index] = await onThread(stretch);
    }
  };
  // Two for each thread, so that none waits for its next.
  const lanes = Array.from({ length: 2 * THREADS }, () => lane().catch((error: unknown) => (failure ??= { error })));
  await Promise.all(lanes);
  if (failure) throw failure.error;
  return hashes;
}

function onThread(task: Stretch | Uint8Array): Promise<string> {
  return threads.run(task).finally(() => {
    clearTimeout(idling);
    idling = setTimeout(() => void threads.stopIdle(), IDLE_MS).unref();
  });
}
