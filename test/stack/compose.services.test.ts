import { execFile } from 'node:child_process';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { ListObjectsV2Command, S3Client } from '@aws-sdk/client-s3';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { parse } from 'yaml';
import { stopAllWorkloads } from '../../adapters/runtime/local/index.js';
import { freePort } from '../../adapters/system/ports.js';
import { ensurePackage, ensureTools } from '../../adapters/tools/index.js';
import { SlipwayClient } from '../../client/api.js';
import { makeCheckpoint } from '../support/checkpoints.js';
import { startHub } from '../support/hub.js';
import { POSTGRES_VERSION, startPostgres } from '../support/postgres.js';
import { processesWith } from '../support/processes.js';
import { ensureWeed } from '../support/seaweed.js';
import { until } from '../support/until.js';
import { AWS_ISOLATION, BARE_ENV, Programs, SLIPWAY } from './programs.js';

interface Service {
  image: string;
  command: string[];
  entrypoint: string[];
  environment: Record<string, string | null>;
  healthcheck?: { test: string[] };
  restart?: string;
  ports?: { host_ip: string }[];
  volumes?: { type: string; source: string; target: string; read_only?: boolean }[];
}

const run = promisify(execFile);
const root = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), 'slipway-compose-')));
const envFile = join(root, '.env');
const programs = new Programs();
let compose: string;

/** `config` asks no Docker engine. */
async function servicesOf(file: string, env = {}): Promise<Record<string, Service>> {
  const args = ['--file', 'docker-compose.yml', '--env-file', file, 'config', '--format', 'json'];
  const { stdout, stderr } = await run(compose, args, { env: { HOME: root, ...env } });
  expect(stderr).toBe('');
  return JSON.parse(stdout).services;
}

beforeAll(async () => {
  compose = join(await ensurePackage({ name: 'docker-compose', version: '5.5.1' }), 'bin/docker-compose');
  await run('sh', ['deploy/compose/make-env.sh', envFile]);
});
afterAll(async () => {
  await programs.close();
  await stopAllWorkloads(join(root, 'volume/slipway'));
  fs.rmSync(root, { recursive: true });
});

it('has no default for a secret, and makes random ones once', async () => {
  const secrets = fs.readFileSync(envFile, 'utf8').trim().split('\n');
  expect(new Set(secrets.map((line) => /=([0-9a-f]{48})$/.exec(line)![1])).size).toBe(3);
  expect(fs.statSync(envFile).mode & 0o777).toBe(0o600);
  await expect(run('sh', ['deploy/compose/make-env.sh', envFile])).rejects.toThrow(/exists/);
  for (const missing of secrets) {
    fs.writeFileSync(join(root, 'partial'), secrets.filter((line) => line !== missing).join('\n'));
    await expect(servicesOf(join(root, 'partial'))).rejects.toThrow(new RegExp(`${missing.split('=')[0]}.*make-env`));
  }
});

it('pins its images, checks health, keeps data in named volumes and listens on loopback', async () => {
  const services = await servicesOf(envFile);
  expect(services.postgres!.image).toContain(`:${POSTGRES_VERSION}-`);
  for (const [name, { image, restart, healthcheck, ports = [], volumes = [] }] of Object.entries(services)) {
    expect(image, name).toMatch(/:\d+\.\d+/);
    if (restart && name !== 'namespaces') expect(healthcheck, name).toBeDefined();
    for (const { host_ip } of ports) expect(host_ip, name).toBe('127.0.0.1');
    for (const { type, source, read_only } of volumes) {
      expect(type === 'bind' ? read_only && fs.existsSync(source) : source, name).toBeTruthy();
    }
  }
});

it('ends the old worker and the old server before a new image starts either', async () => {
  const { namespaces, worker, server } = await servicesOf(envFile);
  const tied = { image: namespaces!.image, pid: 'service:namespaces', depends_on: { namespaces: { restart: true } } };
  expect([worker, server]).toMatchObject([tied, tied]);
});

it("takes a model to deployed and back with the file's own commands, environment and health checks", async () => {
  const hub = await startHub();
  onTestFinished(() => hub.close());
  hub.addRepo('acme/tiny', await makeCheckpoint(root, { seed: 1 }));
  const services = await servicesOf(envFile, { HF_ENDPOINT: hub.url });
  const tools = await ensureTools(['temporal', 'llama.cpp']);

  const { POSTGRES_PASSWORD, POSTGRES_DB } = services.postgres!.environment;
  const dynamic = Object.entries(parse(fs.readFileSync('deploy/compose/temporal.yaml', 'utf8')) as object);
  const [postgres, temporal] = await Promise.all([
    startPostgres({ password: POSTGRES_PASSWORD! }),
    programs.startTemporal(...dynamic.flatMap(([key, [{ value }]]) => ['--dynamic-config-value', `${key}=${value}`])),
  ]);
  onTestFinished(() => postgres.close());
  const database = await postgres.freshDatabase(POSTGRES_DB!);

  // All that differs from the containers: host names, ports and paths.
  const ports = new Set<number>();
  while (ports.size < 9) ports.add(await freePort('127.0.0.1'));
  const [serverPort, s3Port, ...weedPorts] = ports;
  const places = new Map<string, unknown>([
    ['postgres:5432', `127.0.0.1:${postgres.port}`],
    ['temporal:7233', temporal],
    ['seaweedfs:', '127.0.0.1:'],
    ['0.0.0.0', '127.0.0.1'],
    ['7480', serverPort],
    ['8333', s3Port],
    ['/etc/slipway', resolve('deploy/compose')],
    ['/var/tmp', join(root, 'volume')],
    ['/tmp/', `${root}/`],
    ['/data', join(root, 'data')],
    ['$$', '$'],
  ]);
  const pattern =
    /postgres:5432|temporal:7233|seaweedfs:|0\.0\.0\.0|\b(7480|8333)\b|\/etc\/slipway|\/var\/tmp|\/tmp\/|\/data|\$\$/g;
  const here = (text: string) => text.replace(pattern, (place) => String(places.get(place)));
  // As in the images, the programs are on PATH.
  const PATH = [...[tools.temporal, process.execPath].map(dirname), dirname(tools.llama_server), BARE_ENV.PATH].join(
    delimiter,
  );
  const envOf = (name: string) => {
    const given = Object.entries(services[name]!.environment).flatMap(([key, value]) =>
      value ? [[key, here(value)]] : [],
    );
    return { ...BARE_ENV, PATH, HOME: root, ...Object.fromEntries(given) };
  };
  const isHealthy = (name: string) => {
    const [form, ...words] = services[name]!.healthcheck!.test.map(here);
    const [program, ...args] = form === 'CMD' ? words : ['/bin/sh', '-c', ...words];
    return run(program!, args, { env: envOf(name) }).then(Boolean, () => false);
  };
  const start = async (name: string, entrypoint: string[], extra: string[] = []) => {
    expect(await isHealthy(name), `${name} before it starts`).toBe(false);
    const program = programs.start([...entrypoint, ...services[name]!.command.map(here), ...extra], envOf(name), root);
    await program.says(/takes work|listens|Start Seaweed S3/);
    await program.until(`${name} is healthy`, () => isHealthy(name));
    return program;
  };
  const makeNamespace = () => {
    const [shell, ...args] = services['temporal-namespace']!.entrypoint.map(here);
    return run(shell!, args, { env: envOf('temporal-namespace') });
  };

  fs.mkdirSync(join(root, 'data'));
  const inner = [
    's3.port.grpc',
    ...['master', 'volume', 'filer'].flatMap((part) => [`${part}.port`, `${part}.port.grpc`]),
  ];
  const weedPlaces = [
    ...inner.map((flag, n) => `-${flag}=${weedPorts[n]}`),
    ...['s3', 'filer'].map((part) => `-${part}.localSocket=${root}/${part}.sock`),
  ];
  await Promise.all([start('seaweedfs', [await ensureWeed()], weedPlaces), makeNamespace().then(makeNamespace)]);
  const [worker, server] = await Promise.all([start('worker', SLIPWAY), start('server', SLIPWAY)]);

  const { SLIPWAY_ADMIN_KEY, AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_ENDPOINT_URL } = envOf('server');
  Object.assign(process.env, AWS_ISOLATION);
  const s3 = new S3Client({
    endpoint: AWS_ENDPOINT_URL,
    region: 'us-east-1',
    forcePathStyle: true,
    credentials: { accessKeyId: AWS_ACCESS_KEY_ID, secretAccessKey: AWS_SECRET_ACCESS_KEY },
  });
  onTestFinished(() => s3.destroy());
  const objects = async () => (await s3.send(new ListObjectsV2Command({ Bucket: 'slipway' }))).Contents ?? [];
  const engines = () => processesWith(root).filter(({ args }) => /^\S*llama-server /.test(args));
  const api = new SlipwayClient({ url: `http://127.0.0.1:${serverPort}`, apiKey: SLIPWAY_ADMIN_KEY });
  const conversation = { chat_history: [{ sender: 'User', message: 'Hello' }] };

  const { submission_id: id } = await api.submit({ model_repo: 'acme/tiny' });
  const settled = await api.settled(id);
  expect(settled.status, settled.status_reason).toBe('deployed');
  await api.signalAndWait(id, 'cancel');
  expect((await objects()).map(({ Key }) => Key)).toContainEqual(expect.stringMatching(/model\.gguf$/));
  expect((await fetch(`${AWS_ENDPOINT_URL}/slipway`)).status).toBe(403);
  expect(await postgres.query('select status from submissions', database)).toEqual([{ status: 'deployed' }]);
  await api.chat(id, conversation);

  // A container takes its other processes with it.
  expect(await worker.stop('SIGTERM')).toBe(0);
  const [engine] = engines();
  process.kill(engine!.pid, 'SIGKILL');
  await start('worker', SLIPWAY);
  await until('the model is back', () => engines().some(({ pid }) => pid !== engine!.pid));
  await until('it answers', () => api.chat(id, conversation).catch(() => undefined));

  expect((await api.signalAndWait(id, 'teardown')).submission.status).toBe('torndown');
  expect([engines(), await objects()]).toEqual([[], []]);
  expect(await server.stop('SIGTERM')).toBe(0);
}, 240_000);
