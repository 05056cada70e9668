import { setTimeout as sleep } from 'node:timers/promises';
import { log } from '../adapters/log.js';
import { rootMessageOf } from '../domain/support/errors.js';

/** Does `work` now, and again `seconds` after each time, until `stop`. A fault that lasts is logged once. */
export function repeat(what: string, seconds: number, stop: AbortSignal, work: () => Promise<unknown>): void {
  const loop = async (): Promise<void> => {
    for (let lastFault: string | undefined; !stop.aborted; await sleep(seconds * 1000, undefined, { ref: false })) {
      const fault = await work().then(() => undefined, rootMessageOf);
      if (fault !== undefined && fault !== lastFault && !stop.aborted) log.warn(`Cannot ${what} yet: ${fault}`);
      lastFault = fault;
    }
  };
  loop().catch((error: unknown) => log.error(`No longer tries to ${what}: ${rootMessageOf(error)}`));
}
