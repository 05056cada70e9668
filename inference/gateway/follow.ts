import { setTimeout as sleep } from 'node:timers/promises';
import type { Routes } from '../../adapters/records/inference/routes.js';
import { isDiskFull, messageOf } from '../../domain/support/errors.js';
import type { Directory } from './directory.js';

const POLL_MS = 100;
const REPORT_MS = 1000;

export interface Follower {
  /** Tells this server from the others, and stays the same when it is started again. */
  name: string;
  warn: (message: string) => void;
}

/**
 * Keeps the directory up to date, and tells a clean-up which of the models that it is taking down still have requests
 * here. Resolves after the first read, to what stops it.
 */
export async function follow(
  directory: Directory,
  routes: Routes,
  { name, warn }: Follower,
): Promise<() => Promise<void>> {
  let said = { version: -1, busy: '', at: 0 };
  const look = async (): Promise<void> => {
    await directory.refresh();
    const { version } = directory;
    const draining = [...directory.routes.values()].filter(({ isDraining }) => isDraining);
    const busy = draining.filter(({ lane }) => lane.users > 0).map(({ id }) => id);
    const isNews = version !== said.version || busy.join() !== said.busy;
    const isDue =
      draining.length > 0
        ? isNews || performance.now() - said.at > REPORT_MS
        : isNews && !(await routes.reports()).some((report) => report.name === name);
    if (isDue) await routes.report({ name, version, busy });
    said = { version, busy: busy.join(), at: isDue ? performance.now() : said.at };
  };

  // Nothing is taken down while the disk is full either, and each later look tries the report again.
  const unlessDiskIsFull = (error: unknown): void => {
    if (!isDiskFull(error)) throw error;
  };
  // Before it knows any route, so that it never serves one unawaited.
  await routes.report({ name, version: -1, busy: [] }).catch(unlessDiskIsFull);
  await look().catch(unlessDiskIsFull);

  let isStopped = false;
  const following = (async () => {
    for (let isCutOff = false; !isStopped; await sleep(POLL_MS, undefined, { ref: false })) {
      try {
        await look();
        isCutOff = false;
      } catch (error) {
        if (!isCutOff) warn(`Serving from the last known routes and keys. ${messageOf(error)}`);
        isCutOff = true;
      }
    }
  })();
  return async () => {
    isStopped = true;
    await following;
    await routes.forget(name);
  };
}
