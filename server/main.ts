import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { createAdapters } from '../adapters/index.js';
import { log } from '../adapters/log.js';
import { stopWhenSuperseded } from '../application/start-up/schema-watch.js';
import { refuseAbandonedRuntime } from '../application/start-up/move-check.js';
import { adminKeyOf } from '../adapters/settings/api-key.js';
import { loadSettings } from '../adapters/settings/load.js';
import { temporalSettings } from '../adapters/settings/temporal.js';
import { keepHeapSmall } from '../adapters/system/heap.js';
import { afterAnyOutage } from '../adapters/system/outage.js';
import { shutdownSignal } from '../adapters/system/shutdown.js';
import { Standings } from '../application/arena/standings.js';
import { Temporal } from '../client/temporal/index.js';
import { messageOf, Refusal } from '../domain/support/errors.js';
import { DEFAULT_PORTS } from '../domain/settings/file.js';
import { within } from '../domain/support/time-limit.js';
import { follow } from '../inference/gateway/follow.js';
import { Gateway } from '../inference/gateway/gateway.js';
import { createApp } from './app.js';

export interface ServerOptions {
  config?: string;
  host?: string;
  port?: number;
}

/** For replies that are being written when it is told to stop. */
const FINISH_MS = 3000;
/** A database that does not answer must not hold up the exit. */
const LEAVE_MS = 1000;

/** Serves until SIGTERM or SIGINT. It reads records with Temporal and the workers down. */
export async function runServer(options: ServerOptions): Promise<void> {
  keepHeapSmall();
  const stop = shutdownSignal();
  const settings = loadSettings(options.config);
  const apiKey = adminKeyOf(settings.home, process.env);
  const temporal = new Temporal(temporalSettings(process.env));
  const stopped = once(stop, 'abort').then(() => undefined);
  // Waiting for the database must not hold up a stop.
  const unlessStopped = <Result>(work: () => Promise<Result>): Promise<Result | undefined> =>
    Promise.race([afterAnyOutage(work), stopped]);
  const adapters = await unlessStopped(() => createAdapters(settings, process.env));
  if (!adapters) return;
  await unlessStopped(() => refuseAbandonedRuntime(adapters));
  stopWhenSuperseded(adapters.records, stop);
  // A cluster's addresses are followed from the first use on, and that must not fall in an outage.
  adapters.runtime.endpoint({ name: 'any', lease: 'any' }).catch(() => undefined);
  const { version } = JSON.parse(readFileSync(new URL('../../package.json', import.meta.url), 'utf8')) as {
    version: string;
  };
  const gateway = new Gateway({
    ...adapters,
    settings: settings.gateway,
    askForRepair: (id) => temporal.askFor('repair', id),
    askToWake: (id) => temporal.askFor('wake', id),
  });
  const standings = new Standings(adapters.records, settings.arena);
  const app = await createApp({ ...adapters, standings, settings, temporal, gateway, version, apiKey });

  const host = options.host ?? settings.server.host;
  const port = options.port ?? settings.server.port ?? DEFAULT_PORTS.server;
  const name = `${hostname()} ${host}:${port || `pid ${process.pid}`}`;
  const follower = { name, warn: (message: string): void => log.warn(message) };
  const stopFollowing = await unlessStopped(() => follow(gateway.directory, adapters.records.routes, follower));
  if (!stopFollowing) return;
  const address = await app.listen({ host, port }).catch((error: unknown) => {
    throw new Refusal(
      `Cannot listen on ${host}:${port} (${messageOf(error)}). Choose another with --port or server.port.`,
    );
  });
  log.info(`The server listens at ${address}`);

  await stopped;
  await gateway.finish(FINISH_MS);
  await app.close();
  const closeRecords = gateway.meter
    .write()
    .then(stopFollowing)
    .then(
      () => adapters.records.close(),
      () => undefined,
    );
  await Promise.all([temporal.close(), within(LEAVE_MS, closeRecords)]);
}
