import { mustGiveWay } from '../../domain/capacity/queue.js';
import type { MeasurementRef } from '../../domain/submission/run.js';
import type { Attempt } from '../support/attempt.js';
import { claimForMeasurement, measurementHold } from '../capacity/claims.js';
import { hasWaitedEnough, interruptibly, isChatting } from '../capacity/give-way.js';
import { submissionOf } from './lifecycle.js';
import type { Services } from '../support/services.js';

/** A judge on a slow processor may read a long exchange in many parts. */
const ITEM_SECONDS = 3600;

/**
 * Takes the processor, and works through `queue` until someone chats, someone waits to have the processor alone, or
 * `work` says `stop`. A chat aborts what is in flight, to be asked for again. After a fault that is finished first.
 */
export async function takeTurn<Item>(
  services: Services,
  at: MeasurementRef,
  { queue, concurrency }: { queue: Item[]; concurrency: number },
  attempt: Attempt,
  work: (item: Item, signal: AbortSignal) => Promise<'stop' | void>,
): Promise<void> {
  const { claims, holds } = services.records;
  const workThrough = async (atOnce: number, interrupted?: AbortSignal): Promise<void> => {
    const signal = interrupted ? AbortSignal.any([attempt.signal, interrupted]) : attempt.signal;
    const faults: unknown[] = [];
    const began = attempt.seconds();
    let over = false;
    const worker = async (): Promise<void> => {
      while (!over && faults.length === 0 && !interrupted?.aborted && queue.length > 0) {
        const said = await attempt.allow(ITEM_SECONDS, work(queue.shift()!, signal));
        const wanted = mustGiveWay(at.kind, await claims.waiting(), attempt.seconds() - began);
        over ||= wanted || said === 'stop';
      }
    };
    await Promise.all(Array.from({ length: atOnce }, () => worker().catch((error) => faults.push(error))));
    if (faults.length > 0 && !interrupted?.aborted) throw faults[0];
  };

  await claimForMeasurement(services, at, await submissionOf(services, at), 'shared', attempt);
  try {
    // Someone is waiting for an evaluation, and chats do not change its result. It only takes less room beside them.
    if (at.kind === 'evaluation') return await workThrough(isChatting(services) ? 1 : concurrency);
    // A model that is never idle must be scored all the same, or it would escape safety.minimum.
    if (hasWaitedEnough(services, attempt)) return await workThrough(1);
    await interruptibly(
      () => isChatting(services),
      (interrupted) => workThrough(concurrency, interrupted),
    );
  } finally {
    await holds.release(measurementHold(at, 'processor'));
  }
}
