import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createAdapters } from '../adapters/index.js';
import { refuseAbandonedRuntime } from '../adapters/move-check.js';
import { adminKeyOf } from '../adapters/settings/api-key.js';
import { loadSettings } from '../adapters/settings/load.js';
import { temporalSettings } from '../adapters/settings/temporal.js';
import { shutdownSignal } from '../adapters/system/shutdown.js';
import { Temporal } from '../client/temporal.js';
import { messageOf, Refusal } from '../domain/errors.js';
import { DEFAULT_PORTS } from '../domain/settings.js';
import { createApp } from './app.js';

export interface ServerOptions {
  config?: string;
  host?: string;
  port?: number;
}

/** Serves until SIGTERM or SIGINT. It reads records with Temporal and the workers down. */
export async function runServer(options: ServerOptions): Promise<void> {
  const stop = shutdownSignal();
  const settings = loadSettings(options.config);
  const apiKey = adminKeyOf(settings.home, process.env);
  const temporal = new Temporal(temporalSettings(process.env));
  const stopped = once(stop, 'abort').then(() => undefined);
  // This waits for the database, which must not hold up a stop.
  const adapters = await Promise.race([createAdapters(settings, process.env), stopped]);
  if (!adapters) return;
  await refuseAbandonedRuntime(adapters);
  // A cluster's addresses are followed from the first use on, and that must not fall in an outage.
  adapters.runtime.endpoint({ name: 'any', lease: 'any' }).catch(() => undefined);
  const { version } = JSON.parse(readFileSync(new URL('../../package.json', import.meta.url), 'utf8')) as {
    version: string;
  };
  const app = await createApp({ ...adapters, settings, temporal, version, apiKey });

  const host = options.host ?? settings.server.host;
  const port = options.port ?? settings.server.port ?? DEFAULT_PORTS.server;
  const address = await app.listen({ host, port }).catch((error: unknown) => {
    throw new Refusal(
      `Cannot listen on ${host}:${port} (${messageOf(error)}). Choose another with --port or server.port.`,
    );
  });
  console.error(`The server listens at ${address}`);

  await stopped;
  await app.close();
  await Promise.all([temporal.close(), adapters.records.close()]);
}
