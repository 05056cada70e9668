import { setTimeout as sleep } from 'node:timers/promises';
import { Outage } from '../../domain/support/errors.js';
import { log } from '../log.js';

/** For a process that is starting, which waits for a service that is down and does not exit. */
export async function afterAnyOutage<Result>(work: () => Promise<Result>): Promise<Result> {
  for (let tries = 0; ; tries++) {
    try {
      return await work();
    } catch (error) {
      if (!(error instanceof Outage)) throw error;
      if (tries % 10 === 0) log.warn(`${error.message}. Waiting for it.`);
      await sleep(200);
    }
  }
}
