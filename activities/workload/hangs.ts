import type { Engine } from '../../adapters/engine/engine.js';
import type { WorkloadRef } from '../../domain/workload/spec.js';
import type { Attempt } from '../support/attempt.js';
import { warning } from '../support/log-lines.js';
import type { Services } from '../support/services.js';

/** A local service, and the submission that it is for. */
export interface Watched {
  id: string;
  ref: WorkloadRef;
  engine: Engine;
}

const HUNG_SECONDS = 20;
/** Less than this in that time is no work. */
const IDLE_EFFORT = 0.1;
/** For one that works and never answers. */
const SPINNING_SECONDS = 600;

/** Undefined if it takes the question and stays silent. One that is dead refuses it, and one that is loading says so. */
export async function askIfReady(
  { runtime }: Services,
  { ref, engine }: Watched,
  seconds: number,
  attempt: Attempt,
): Promise<boolean | undefined> {
  const endpoint = await runtime.endpoint(ref);
  return endpoint ? attempt.within(seconds, (signal) => engine.isLoaded(endpoint, signal)) : false;
}

/** Waits for an engine's answer, and returns whether it is ready. A hung one is killed, which is a death like any other. */
export async function killIfHung(services: Services, watched: Watched, attempt: Attempt): Promise<boolean> {
  const process = services.runtime.process?.(watched.ref);
  if (!process) return false;
  for (const began = attempt.seconds(); ;) {
    const effort = process.effort();
    const askedAt = attempt.seconds();
    const isReady = await askIfReady(services, watched, HUNG_SECONDS, attempt);
    if (isReady !== undefined) return isReady;
    // A machine that slept, or a worker that was frozen, has not listened for that long.
    if (attempt.seconds() - askedAt < HUNG_SECONDS / 2) continue;
    const isIdle = process.effort() - effort < IDLE_EFFORT;
    if (!isIdle && attempt.seconds() - began < SPINNING_SECONDS) continue;

    await process.kill();
    const how = isIdle
      ? `neither answered nor worked for ${HUNG_SECONDS} s`
      : `gave no answer for ${SPINNING_SECONDS} s`;
    const line = warning(
      'engine',
      `hung:${process.incarnation}`,
      `${watched.ref.name} hung, and was killed: it ${how}`,
    );
    await services.records.events.append(watched.id, [line]);
    return false;
  }
}
