import { spawn } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Connection } from '@temporalio/client';
import { freePort } from '../../../adapters/system/ports.js';
import { ensureTools } from '../../../adapters/tools/index.js';
import { devServerArgs } from '../../support/dev-server.js';
import { ensurePostgres, startPostgres } from '../../support/postgres.js';
import { ensureWeed, startSeaweed } from '../../support/seaweed.js';
import { until } from '../../support/until.js';
import { ensureKServeCrd } from '../kserve-crd.js';

/** Addresses that both the tests and the pods reach. */
export interface Services {
  temporalAddress: string;
  /** Of a user who may create databases. */
  databaseUrl: string;
  /** The variables that open SeaweedFS, which has the bucket `models`. */
  storeEnv: Record<string, string>;
}

/** The harness calls this first, since the cluster's network has no way out. */
export async function installServices() {
  await ensureTools(['temporal'], { onLine: console.error });
  await ensurePostgres();
  await ensureWeed();
  await ensureKServeCrd();
}

/** Starts Temporal, PostgreSQL and SeaweedFS for this process and those it starts. Returns what stops them. */
export async function startServices(host: string) {
  const [temporal, postgres, seaweed] = await Promise.all([
    startTemporal(host),
    startPostgres({ host }),
    startSeaweed({ host }),
  ]);
  const databaseUrl = await postgres.freshDatabase();
  const started: Services = { temporalAddress: temporal.address, databaseUrl, storeEnv: seaweed.env };
  process.env.SLIPWAY_TEST_SERVICES = JSON.stringify(started);
  return async () => void (await Promise.all([temporal.close(), postgres.close(), seaweed.close()]));
}

export function services(): Services {
  if (!process.env.SLIPWAY_TEST_SERVICES) throw new Error('Call startServices first.');
  return JSON.parse(process.env.SLIPWAY_TEST_SERVICES);
}

async function startTemporal(host: string) {
  const { temporal } = await ensureTools(['temporal']);
  const root = fs.mkdtempSync(join(tmpdir(), 'slipway-temporal-'));
  const port = await freePort(host);
  // Its parts call each other on loopback whatever it is told, and this network is the cluster's own.
  const args = devServerArgs('0.0.0.0', port, join(root, 'temporal.db'));
  args.push('--dynamic-config-value', 'system.namespaceCacheRefreshInterval="1s"');
  const log = fs.openSync(join(root, 'log'), 'a');
  const env = { HOME: root, TEMPORAL_VERSION_CHECK_DISABLED: '1' };
  const child = spawn(temporal, args, { env, stdio: ['ignore', log, log] });
  fs.closeSync(log);
  const exited = once(child, 'exit');

  const address = `${host}:${port}`;
  const connection = Connection.lazy({ address });
  await until('Temporal answers', () => {
    if (child.exitCode !== null) throw new Error(`Temporal exited:\n${fs.readFileSync(join(root, 'log'), 'utf8')}`);
    return connection.workflowService.describeNamespace({ namespace: 'default' }).catch(() => undefined);
  }).finally(() => connection.close());
  return {
    address,
    async close() {
      child.kill('SIGKILL');
      await exited;
      fs.rmSync(root, { recursive: true, force: true });
    },
  };
}
