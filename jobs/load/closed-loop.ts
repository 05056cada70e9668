import { setTimeout as sleep } from 'node:timers/promises';
import { EngineError } from '../../adapters/engine/engine.js';
import type { LoadSpec } from '../../domain/profile/load-job.js';
import type { ExactRequest } from '../../inference/profile/exact-requests.js';

export type Loop = Pick<LoadSpec, 'concurrency' | 'samples' | 'request_timeout'>;

/** Times are in seconds, on one clock. */
export interface Sample {
  sent: number;
  firstText?: number;
  ended: number;
  error?: string;
  timedOut?: boolean;
}

const START_GAP_MS = 5;
const LONGEST_RAMP_MS = 2000;
const PAUSE_AFTER_FAILURE_MS = 50;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

export const now = (): number => performance.now() / 1000;

/**
 * Runs `concurrency` clients, each of which sends a request as soon as its last has ended, and returns each client's
 * samples. A client warms up until all have started, measures its share, and then keeps up the load until all have
 * theirs.
 */
export async function closedLoop(
  { concurrency, samples, request_timeout }: Loop,
  nextRequest: () => ExactRequest,
  onProgress: (done: number, total: number) => void,
): Promise<Sample[][]> {
  const wanted = Math.max(samples, concurrency);
  const inFlight = new Set<AbortController>();
  let open = true;
  let done = 0;
  const advance = (requests: number): void => onProgress((done += requests), concurrency + wanted);

  const send = async (): Promise<Sample> => {
    const request = nextRequest();
    const abort = new AbortController();
    const timer = setTimeout(() => abort.abort(), Math.min(request_timeout * 1000, LONGEST_TIMER_MS));
    inFlight.add(abort);
    let firstText: number | undefined;
    const sent = now();
    try {
      await request(abort.signal, () => (firstText ??= now()));
      return { sent, firstText, ended: now() };
    } catch (error) {
      if (abort.signal.aborted) return { sent, ended: now(), error: noReplyWithin(request_timeout), timedOut: true };
      if (error instanceof EngineError) return { sent, ended: now(), error: error.message };
      throw error;
    } finally {
      clearTimeout(timer);
      inFlight.delete(abort);
    }
  };

  const sendUnmeasured = async (): Promise<void> => {
    if ((await send()).error !== undefined && open) await sleep(PAUSE_AFTER_FAILURE_MS);
  };

  let started = 0;
  const warmUp = async (client: number): Promise<void> => {
    // Clients that start at one instant stay in step, and time each other's work in this process.
    await sleep(client * Math.min(START_GAP_MS, LONGEST_RAMP_MS / concurrency));
    started++;
    do await sendUnmeasured();
    while (open && started < concurrency);
  };

  const measure = async (share: number): Promise<Sample[]> => {
    const taken: Sample[] = [];
    // After a timeout the rest of the share is dropped: an engine that hangs costs two timeouts, not one a sample.
    while (open && taken.length < share && !taken.at(-1)?.timedOut) {
      advance(1);
      taken.push(await send());
    }
    advance(1 + share - taken.length);
    return taken;
  };

  const close = (): void => {
    open = false;
    for (const abort of inFlight) abort.abort();
  };

  advance(0);
  let measuring = concurrency;
  const clients = Array.from({ length: concurrency }, async (_, client) => {
    await warmUp(client);
    const taken = await measure(Math.floor((wanted + client) / concurrency));
    if (--measuring === 0) close();
    while (open) await sendUnmeasured();
    return taken;
  });
  return Promise.all(clients).finally(close);
}

export function noReplyWithin(seconds: number): string {
  return `no reply within ${seconds} s (profile.request_timeout)`;
}
