import { once } from 'node:events';
import * as fs from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { ensureTools } from '../../adapters/tools/index.js';
import { SlipwayClient } from '../../client/api.js';
import { down } from '../../stack/index.js';
import { startPostgres, type Postgres } from '../support/postgres.js';
import { until } from '../support/until.js';
import { BARE_ENV, Programs, SLIPWAY } from './programs.js';

const root = fs.mkdtempSync(join(tmpdir(), 'slipway-up-'));
const programs = new Programs();
let postgres: Postgres;
let database: string;
let env: NodeJS.ProcessEnv;

/** Stands in for the API server of a cluster with nothing in it. */
const cluster = { calls: 0, forbids: false };
const apiServer = createServer((request, response) => {
  cluster.calls++;
  if (cluster.forbids) response.writeHead(403).end(JSON.stringify({ message: 'leases is forbidden' }));
  else if (request.url!.includes('watch=')) response.flushHeaders();
  else response.end(JSON.stringify({ items: [], metadata: { resourceVersion: '1' } }));
});

beforeAll(async () => {
  postgres = await startPostgres();
  database = await postgres.freshDatabase();
  await once(apiServer.listen(0, '127.0.0.1'), 'listening');
  const server = `http://127.0.0.1:${(apiServer.address() as AddressInfo).port}`;
  const write = (file: string, document: object) => fs.writeFileSync(join(root, file), JSON.stringify(document));
  write('kubeconfig', {
    'current-context': 'test',
    clusters: [{ name: 'test', cluster: { server, 'insecure-skip-tls-verify': true } }],
    users: [{ name: 'test', user: { token: 'test' } }],
    contexts: [{ name: 'test', context: { cluster: 'test', user: 'test' } }],
  });
  fs.mkdirSync(join(root, 'home'));
  write('home/slipway.yaml', {
    runtime: 'kubernetes',
    kubernetes: { image: 'slipway:test' },
    store: 's3://models/slipway',
    database: database.replace(`:${postgres.password}`, ''),
  });
  env = {
    ...BARE_ENV,
    PATH: `${dirname((await ensureTools(['temporal'])).temporal)}:/usr/bin:/bin`,
    HOME: root,
    SLIPWAY_HOME: join(root, 'home'),
    SLIPWAY_CACHE: join(root, 'cache'),
    SLIPWAY_ADMIN_KEY: 'meant for another server',
    KUBECONFIG: 'kubeconfig',
    PGPASSWORD: postgres.password,
    // Port 0 takes no connection.
    HF_ENDPOINT: 'http://127.0.0.1:0',
    AWS_ENDPOINT_URL: 'http://127.0.0.1:0',
    AWS_ACCESS_KEY_ID: 'test',
    AWS_SECRET_ACCESS_KEY: 'test',
  };
});
afterAll(async () => {
  await programs.close();
  await down({ env });
  apiServer.close().closeAllConnections();
  await postgres.close();
  fs.rmSync(root, { recursive: true });
});

async function slipway(command: string, extra = {}) {
  const program = programs.start([...SLIPWAY, command, '--json'], { ...env, ...extra }, root);
  const code = await program.exited;
  const output = program.output();
  expect(output).not.toMatch(new RegExp(`${postgres.password}|s3cret`));
  return { code, output, json: () => JSON.parse(/^\{[^]*\}/m.exec(output)![0]) };
}

async function doctor(extra = {}) {
  const { checks } = (await slipway('doctor', extra)).json() as { checks: Record<string, string>[] };
  return Object.fromEntries(checks.map(({ name, status, detail }) => [name, `${status}: ${detail}`]));
}

it('doctor and up say what keeps them from the database and the cluster', async () => {
  cluster.forbids = true;
  const [checks, up] = await Promise.all([doctor({ PGPASSWORD: 's3cret' }), slipway('up', { PGPASSWORD: 's3cret' })]);
  cluster.forbids = false;
  expect(checks.database).toMatch(/^fail: .*password authentication failed/);
  expect(checks.cluster).toMatch(/^fail: .*leases is forbidden/);
  expect([up.code, up.output]).toEqual([2, expect.stringMatching(/password authentication failed/)]);
});

it("up installs no llama.cpp for a cluster, and passes on the shell's kubeconfig and password", async () => {
  cluster.calls = 0;
  const { url, api_key } = (await slipway('up')).json();
  await until('the worker asks the cluster', () => cluster.calls > 0);
  await new SlipwayClient({ url, apiKey: api_key }).createKey({ developer_uid: 'dev', role: 'developer' });
  expect(await postgres.query('select developer_uid from keys', database)).toEqual([{ developer_uid: 'dev' }]);
  expect(fs.existsSync(join(root, 'cache/tools'))).toBe(false);

  const checks = await doctor();
  expect([checks.database, checks.cluster, checks.environment].map((check) => check?.slice(0, 3))).toEqual([
    'ok:',
    'ok:',
    'ok:',
  ]);
  expect(checks).not.toHaveProperty('llama_server');
});
