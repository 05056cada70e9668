import { availableParallelism } from 'node:os';
import { hashNow, type Algorithm, type HashTask, type FileRange } from './hash-task.js';
import { Threads } from './threads.js';

/** Four hash faster than most disks read. */
const THREADS = Math.min(availableParallelism(), 4);
const IDLE_MS = 2000;

const threads = new Threads<HashTask, string>('adapters/system/hash-thread.js', THREADS);
let idling: NodeJS.Timeout | undefined;

/** Bytes in shared memory are hashed on another thread. Others would have to be copied there, which gains nothing. */
export function sha256OfBytes(bytes: Uint8Array): Promise<string> {
  const task: HashTask = { algorithm: 'sha256', content: bytes };
  return bytes.buffer instanceof SharedArrayBuffer ? onThread(task) : Promise.resolve(hashNow(task));
}

/** The hash of each stretch, several at once. Even when it fails, it is done with the file once it has settled. */
export async function hashStretches(
  algorithm: Algorithm,
  stretches: FileRange[],
  signal?: AbortSignal,
): Promise<string[]> {
  const hashes: string[] = [];
  const queue = stretches.entries();
  let failure: { error: unknown } | undefined;
  const lane = async (): Promise<void> => {
    for (const [index, content] of queue) {
      if (failure) return;
      signal?.throwIfAborted();
      hashes[index] = await onThread({ algorithm, content });
    }
  };
  // Two for each thread, so that none waits for its next.
  const lanes = Array.from({ length: 2 * THREADS }, () => lane().catch((error: unknown) => (failure ??= { error })));
  await Promise.all(lanes);
  if (failure) throw failure.error;
  return hashes;
}

function onThread(task: HashTask): Promise<string> {
  return threads.run(task).finally(() => {
    clearTimeout(idling);
    idling = setTimeout(() => void threads.stopIdle().catch(() => undefined), IDLE_MS).unref();
  });
}
