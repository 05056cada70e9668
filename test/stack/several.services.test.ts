import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import pg from 'pg';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { openRecords } from '../../adapters/records/index.js';
import { freePort } from '../../adapters/system/ports.js';
import { SlipwayClient, type SubmissionEvent } from '../../client/api.js';
import { startPostgres, type Postgres } from '../support/postgres.js';
import { Rig } from '../support/rig.js';
import { until } from '../support/until.js';
import { Programs, SLIPWAY } from './programs.js';

const rig = new Rig();
const programs = new Programs();
let postgres: Postgres;
let database: string;

beforeAll(async () => {
  postgres = await startPostgres();
  database = await postgres.freshDatabase();
  await rig.open({ database, capacity: { engines: 4 } });
  await rig.records.close();
  rig.records = await openRecords(database);
});
afterAll(async () => {
  await programs.close();
  await rig.close();
  await postgres.close();
});

it('two workers and two servers lose nothing when a worker is killed and PostgreSQL crashes', async () => {
  // The second pair starts while the database is down.
  await postgres.stop();
  const port = await freePort('127.0.0.1');
  const apiKey = 'the-second-servers-own-admin-key';
  const worker = programs.start([...SLIPWAY, 'worker'], rig.env);
  const server = programs.start([...SLIPWAY, 'server', '--port', `${port}`], { ...rig.env, SLIPWAY_ADMIN_KEY: apiKey });
  await Promise.all([worker, server].map((each) => each.says(/Cannot reach the database.*Waiting for it/)));
  await postgres.start();
  await Promise.all([worker.says(/takes work/), server.says(/listens/)]);
  const url = `http://127.0.0.1:${port}`;
  const second = new SlipwayClient({ url, apiKey });
  const homes = new SlipwayClient({ url, apiKey: readFileSync(join(rig.home, 'api-key'), 'utf8').trim() });
  await expect(homes.list()).rejects.toMatchObject({ status: 401 });

  rig.engineRules({ holdStart: true });
  const shared = await rig.newRepo();
  const single = await rig.newRepo();
  const clients = [rig.api, second, second];
  const made = await Promise.all([shared, shared, single].map((model_repo, n) => clients[n]!.submit({ model_repo })));
  const ids = made.map(({ submission_id }) => submission_id);
  expect(new Set(ids).size).toBe(3);
  // Each is followed on the server that did not take it.
  const followed = [second, rig.api, rig.api].map(async (client, n) => {
    const events: SubmissionEvent[] = [];
    for await (const page of client.follow(ids[n]!)) events.push(...page.events);
    return events;
  });

  await until('an engine is starting', () => ids.some((id) => rig.engineSaw(id, 'start').length > 0));
  await Promise.all([rig.stop('worker', 'SIGKILL'), postgres.stop('immediate')]);
  rig.engineRules({});
  const refused = await fetch(`${url}/api/submissions`, { headers: { authorization: `Bearer ${apiKey}` } });
  expect([refused.status, await refused.json()]).toMatchObject([503, { error: { code: 'outage' } }]);
  await postgres.start();

  for (const id of ids) await rig.reaches(id, 'deployed');
  for (const id of ids) expect(rig.engineSaw(id, 'start')).toHaveLength(1);
  const developer = await rig.api.createKey({ developer_uid: 'dev', role: 'developer' });
  expect(await new SlipwayClient({ url, apiKey: developer.api_key }).list()).toHaveLength(3);
  await Promise.all(ids.map((id) => second.signalAndWait(id, 'teardown')));

  const logs = await Promise.all(followed);
  expect(logs).toEqual(await Promise.all(ids.map((id) => rig.events(id))));
  for (const id of ids) expect(await rig.statusesOf(id)).toEqual(['pending', 'deployed', 'torndown']);
  expect(await rig.leftovers()).toEqual([]);
  const said = [worker.output(), server.output(), rig.outputOf('worker'), rig.outputOf('server'), JSON.stringify(logs)];
  expect(said.join()).not.toContain(postgres.password);
  expect(await Promise.all([worker.stop('SIGTERM'), server.stop('SIGTERM')])).toEqual([0, 0]);
}, 240_000);

it('starts a server whose connection to the database is cut as it starts', async () => {
  const blocker = new pg.Client({ connectionString: database, ssl: false });
  await blocker.connect();
  await blocker.query('begin; lock table gateways in exclusive mode');
  const server = programs.start([...SLIPWAY, 'server', '--port', `${await freePort('127.0.0.1')}`], rig.env);
  const cutOff = `select pg_terminate_backend(pid) from pg_stat_activity where query like 'insert into "gateways"%' and wait_event_type = 'Lock'`;
  await until('it is cut off', async () => (await postgres.query(cutOff)) && /Waiting for it/.test(server.output()));
  await blocker.end();
  await server.says(/listens/);
  expect(await server.stop('SIGTERM')).toBe(0);
});

it(
  'starts a worker whose connection to Temporal is cut as it looks its namespace up',
  { tags: 'extended' },
  async () => {
    // The header of HTTP/2's second request, which is that on the second connection.
    const secondCall = Buffer.from([1, 4, 0, 0, 0, 3]);
    let connections = 0;
    let isCut = false;
    const sockets = new Set();
    const relay = createServer((near) => {
      if (isCut) return near.destroy();
      sockets.add(near);
      const cut = () => {
        isCut = true;
        for (const socket of sockets) socket.destroy();
      };
      if (++connections === 2) near.on('data', (data) => data.includes(secondCall) && cut());
      pipeline(near, connect(Number(rig.env.TEMPORAL_ADDRESS.split(':')[1]), '127.0.0.1'), near, () => undefined);
    });
    await once(relay.listen(0, '127.0.0.1'), 'listening');
    const worker = programs.start([...SLIPWAY, 'worker'], {
      ...rig.env,
      TEMPORAL_ADDRESS: `127.0.0.1:${relay.address().port}`,
    });
    await worker.says(/Waiting for Temporal/);
    isCut = false;
    await worker.says(/takes work/);
    expect(await worker.stop('SIGTERM')).toBe(0);
    relay.close();
  },
);

it('serves from its last known routes and keys with Temporal, the workers and the database all down', async () => {
  await programs.close();
  await rig.restart('worker');
  const port = await freePort('127.0.0.1');
  await programs.start([...SLIPWAY, 'server', '--port', `${port}`], rig.env).says(/listens/);
  const reward_model = await rig.deploy({ model_repo: await rig.newRepo({ labels: 1 }) });
  const id = await rig.deploy({ reward_model, generation_params: { best_of: 2, max_output_tokens: 4 } });
  const revoked = await rig.api.createKey({ developer_uid: 'gone', role: 'inference' });
  await rig.api.revokeKey(revoked.key_id);
  await rig.api.setAlias('production', id);
  const { api_key } = await rig.api.createKey({ developer_uid: 'shop', role: 'inference' });
  // It learns of all that from the database alone.
  const ask = (model: string, apiKey = api_key) =>
    new SlipwayClient({ url: `http://127.0.0.1:${port}`, apiKey }).chat(model, { chat_history: [] });
  expect((await ask('production')).model_name).toBe(id);

  await Promise.all([rig.stop('worker', 'SIGKILL'), rig.stop('temporal', 'SIGKILL'), postgres.stop('immediate')]);
  await expect(ask('unknown')).rejects.toMatchObject({ status: 503, code: 'outage' });
  await expect(ask(id, revoked.api_key)).rejects.toMatchObject({ status: 401 });
  for (const model of ['production', id]) expect((await ask(model)).model_name).toBe(id);

  await postgres.start();
  await rig.api.removeAlias('production');
  await until('the other server has seen that', () =>
    ask('production').then(
      () => false,
      ({ status }) => status === 404,
    ),
  );
});
