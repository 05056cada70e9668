import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';
import { join } from 'node:path';
import { Client, Connection } from '@temporalio/client';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { LocalRuntime } from '../../adapters/runtime/local/index.js';
import { startTimeOf } from '../../adapters/system/processes.js';
import { ensureTools } from '../../adapters/tools/index.js';
import { SlipwayClient } from '../../client/api.js';
import { localConnection } from '../../stack/connection.js';
import { diagnose } from '../../stack/doctor.js';
import { openSocketTables, userOfPeer } from '../../stack/enclosure/peers.js';
import type { StackInfo } from '../../stack/index.js';
import { closeAll } from '../../stack/processes.js';
import { isAnyRunning, readPlan, ROLES, runningProcess, writeState, type ProcessName } from '../../stack/state.js';
import { answersTo, CAN_ENCLOSE, NOBODY, pathWithUnshare, socketsOnTheMachine } from './access.js';
import { installation } from './installation.js';

const PATIENT = { timeout: 90_000, interval: 100 };
const IS_ROOT = process.getuid?.() === 0;

let slipway: Awaited<ReturnType<typeof installation>>;
beforeAll(async () => {
  slipway = await installation();
});
afterAll(() => slipway.remove());

const alive = ({ pids }: StackInfo) => Object.values({ ...pids }).filter((pid) => startTimeOf(pid));
const addresses = ({ url, temporal_address, temporal_ui }: StackInfo) => [url, temporal_address, temporal_ui];
const health = async ({ url }: StackInfo) => (await fetch(`${url}/healthz`)).json();

async function temporal({ temporal_address }: StackInfo, ...args: string[]) {
  const { temporal } = await ensureTools(['temporal']);
  const target = ['--address', temporal_address, '--disable-config-env', '--disable-config-file'];
  return execFileSync(temporal, [...args, ...target], { encoding: 'utf8' });
}

function clientOf({ temporal_address }: StackInfo) {
  const connection = Connection.lazy({ address: temporal_address });
  onTestFinished(() => connection.close());
  return new Client({ connection });
}

/** Starts a stand-in for an engine and one for a job, each with a child and deaf to SIGTERM. Gives all their pids. */
async function startWorkloads(home: string, env: NodeJS.ProcessEnv) {
  const script = 'trap "" TERM; env -i sleep 600 & echo $$ $! $PPID; wait';
  const runtime = new LocalRuntime({ home, env, commandOf: () => Promise.resolve(['sh', '-c', script]) });
  const pids: number[] = [];
  for (const kind of ['service', 'job']) {
    const ref = { name: kind, lease: 'one' };
    await runtime.ensure(ref, { runtime: 'local', kind, owner: 'me', args: [] });
    await expect.poll(() => runtime.logs(ref, { last: 1 }), PATIENT).toHaveLength(1);
    pids.push(...(await runtime.logs(ref, { last: 1 }))[0]!.text.split(' ').map(Number));
  }
  expect(pids.filter(startTimeOf)).toHaveLength(6);
  return pids;
}

/** Waits for the stack to mend itself, with no `up` to help it. */
async function killAndAwaitReturn(home: string, name: ProcessName) {
  const { pid } = runningProcess(home, name)!;
  process.kill(pid, 'SIGKILL');
  const isBack = () => {
    const now = runningProcess(home, name);
    return now && now.pid !== pid && (now.ready || name === 'keeper' || name === 'supervisor');
  };
  await expect.poll(isBack, PATIENT).toBe(true);
}

async function occupyPort(port = 0) {
  const server = createServer();
  await once(server.listen(port, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return (server.address() as AddressInfo).port;
}

describe('one stack, through its life', () => {
  let home: string, env: NodeJS.ProcessEnv, info: StackInfo;
  let lines: string[] = [];
  const options = (extra = {}) => (
    (lines = []),
    { env: { ...env, ...extra }, onLine: (line: string) => lines.push(line) }
  );

  beforeAll(() => {
    const elsewhere = { TEMPORAL_ADDRESS: '127.0.0.1:0', TEMPORAL_NAMESPACE: 'other', TEMPORAL_API_KEY: 'key' };
    const proxy = { https_proxy: 'http://127.0.0.1:0', http_proxy: 'http://127.0.0.1:0' };
    ({ home, env } = slipway.newHome('life', { ...elsewhere, ...proxy, SLIPWAY_URL: 'http://127.0.0.1:0' }));
    // Not the default ports, which other tests' stacks take as soon as this one is down.
    const port = randomInt(10_000, 19_000);
    fs.mkdirSync(join(home, 'stack'));
    writeState(home, 'ports', { server: port, temporal: port + 1, temporal_ui: port + 2 });
  });

  it("starts once for two ups, whatever the user's own Temporal variables and proxy say", async () => {
    expect(localConnection(env)).toBeUndefined();
    const both = await Promise.all([slipway.up({ env }), slipway.up({ env })]);
    info = both[0];
    expect(both[1]).toEqual(info);
    expect(await health(info)).toMatchObject({ ok: true, pid: info.pids.server });
    expect(localConnection(env)).toEqual({ url: info.url, api_key: info.api_key });
    expect([home, join(home, 'api-key')].map((path) => fs.statSync(path).mode & 0o777)).toEqual([0o700, 0o600]);
    expect(await temporal(info, 'operator', 'namespace', 'describe', '-n', 'default')).toContain('2160h');
    const attributes = await temporal(info, 'operator', 'search-attribute', 'list');
    for (const name of ['SlipwayModel', 'SlipwayStatus']) expect(attributes).toContain(name);
  });

  it.each(ROLES)('brings %s back on the same ports, and leaves the others be', async (role) => {
    if (role === 'temporal') {
      await temporal(info, 'workflow', 'start', '--type', 'idle', '--task-queue', 'nobody', '--workflow-id', 'kept');
    }
    await killAndAwaitReturn(home, role);
    const now = await slipway.up({ env });
    expect(now).toEqual({ ...info, pids: { ...info.pids, [role]: now.pids[role] } });
    info = now;
    expect(await temporal(info, 'workflow', 'describe', '--workflow-id', 'kept')).toContain('nobody');
  });

  it.each(['supervisor', 'keeper'] as const)('replaces a killed %s, and adopts what runs', async (name) => {
    await killAndAwaitReturn(home, name);
    await killAndAwaitReturn(home, 'server');
    const now = await slipway.up({ env });
    expect(now.pids).toMatchObject({ temporal: info.pids.temporal, worker: info.pids.worker });
    info = now;
  });

  it.runIf(IS_ROOT && CAN_ENCLOSE)('keeps other users from Temporal and its UI, also after a kill', async () => {
    await killAndAwaitReturn(home, 'relay');
    expect(await slipway.up({ env })).toEqual(info);
    expect(await answersTo(info, 0)).toEqual({ sdk: true, ui: true, ipv6: fs.existsSync('/proc/net/tcp6') });
    expect(await answersTo(info, NOBODY)).toEqual({ sdk: false, ui: false, ipv6: false });
    // Its internal services, HTTP API and metrics have ports too.
    expect(socketsOnTheMachine(info.pids.temporal)).toEqual([]);
    expect(socketsOnTheMachine(info.pids.server)).not.toEqual([]);
  });

  // Attaching to a process that is not strace's own child takes root.
  it.runIf(IS_ROOT && spawnSync('strace', ['-V']).status === 0)('syncs each signal to the disk', async () => {
    const trace = join(slipway.root, 'trace');
    const args = ['-f', '-y', '-e', 'trace=fsync,fdatasync', '-o', trace, '-p', String(info.pids.temporal)];
    const strace = spawn('strace', args);
    const ended = once(strace, 'exit');
    onTestFinished(async () => void (strace.kill(), await ended));
    await once(strace.stderr, 'data');
    const client = clientOf(info);
    const syncs = () => fs.readFileSync(trace, 'utf8').split('temporal.db-wal>').length;
    for (let signal = 0; signal < 10; signal++) {
      const before = syncs();
      await client.workflow.getHandle('kept').signal('teardown');
      expect(syncs()).toBeGreaterThan(before);
    }
  });

  it('counts no worker while the worker is frozen', async () => {
    const api = new SlipwayClient({ url: info.url, apiKey: info.api_key });
    const workers = async () => (await api.serviceStatus()).temporal.workers;
    await expect.poll(workers, PATIENT).toBeGreaterThan(0);
    process.kill(info.pids.worker, 'SIGSTOP');
    try {
      // Its polls alone would count for 90 s at the least.
      await expect.poll(workers, { timeout: 60_000, interval: 500 }).toBe(0);
    } finally {
      process.kill(info.pids.worker, 'SIGCONT');
    }
    await expect.poll(workers, PATIENT).toBe(1);
  });

  it('keeps a log within bounds', async () => {
    const log = join(home, 'logs/server.log');
    fs.appendFileSync(log, Buffer.alloc(11e6, 'x\n'));
    await expect.poll(() => fs.statSync(log).size, PATIENT).toBeLessThan(1e6);
    expect(fs.statSync(`${log}.1`).size).toBeGreaterThanOrEqual(10e6);
  });

  async function expectRestart(action: Promise<StackInfo>, why: RegExp) {
    const now = await action;
    expect(lines.at(-1)).toMatch(why);
    expect(alive(info)).toEqual([info.pids.temporal]);
    expect(addresses(now)).toEqual(addresses(info));
    info = now;
  }

  it('takes a new token on up alone, and writes it nowhere', async () => {
    expect(await slipway.ensureUp(options({ HF_TOKEN: 'hf_secret' }))).toEqual(info);
    expect(lines).toEqual([expect.stringMatching(/other Hub.*slipway up/)]);
    await expectRestart(slipway.up(options({ HF_TOKEN: 'hf_secret' })), /environment changed/);
    const files = fs
      .readdirSync(home, { recursive: true, encoding: 'utf8' })
      .filter((name) => /\.(json|log)$/.test(name));
    expect(files.filter((name) => fs.readFileSync(join(home, name)).includes('hf_secret'))).toEqual([]);
  });

  it('restarts for new settings or code, remembering --config and the token', async () => {
    const config = join(slipway.root, 'other.yaml');
    fs.writeFileSync(config, 'engine: {slots: 2}');
    await expectRestart(slipway.ensureUp({ ...options(), config }), /settings changed/);
    fs.writeFileSync(config, 'engine: {slots: 3}');
    fs.appendFileSync(join(slipway.dist, 'cli/main.js'), '\n// A new build.\n');
    await expectRestart(slipway.ensureUp(options()), /settings and the code changed/);
    if (process.platform === 'linux') {
      expect(fs.readFileSync(`/proc/${info.pids.worker}/environ`, 'utf8')).toContain('HF_TOKEN=hf_secret');
    }
    expect(await slipway.up(options({ HF_TOKEN: 'hf_secret' }))).toEqual(info);
  });

  it('stops the engines of another llama.cpp after an upgrade, and no others', async () => {
    const runtime = new LocalRuntime({ home, env, commandOf: () => Promise.resolve(['sleep']) });
    const ref = { name: 'model', lease: 'one' };
    const upgrade = async () => {
      fs.appendFileSync(join(slipway.dist, 'cli/main.js'), '\n// Another build.\n');
      info = await slipway.ensureUp(options());
      return (await runtime.observe(ref)).state;
    };
    // The reconciler would take it for an orphan.
    const api = new SlipwayClient({ url: info.url, apiKey: info.api_key });
    await api.pause();
    await runtime.ensure(ref, { runtime: 'local', kind: 'service', owner: 'me', args: ['600'] });
    onTestFinished(() => runtime.remove(ref).then(async () => void (await api.resume())));
    expect(await upgrade()).toBe('running');
    writeState(home, 'plan', { ...readPlan(home), llamaCppVersion: undefined });
    expect(await upgrade()).toBe('absent');
    expect(lines).toContainEqual(expect.stringMatching(/Restarting the models on llama.cpp/));
  });

  it('is found well by the doctor', async () => {
    const { checks, tools } = await diagnose({ env });
    const mayWarn = CAN_ENCLOSE ? ['disk'] : ['disk', 'temporal_access'];
    const troubled = checks.filter(({ name, status }) => status !== 'ok' && !mayWarn.includes(name));
    expect(troubled).toEqual([
      { name: 'environment', status: 'warn', detail: expect.stringContaining('slipway up') },
      { name: 'hub', status: 'warn', detail: expect.stringContaining('HF_ENDPOINT') },
    ]);
    expect(checks.find(({ name }) => name === 'worker_process')?.detail).toContain(String(info.pids.worker));
    expect(Object.values(tools).map((path) => fs.existsSync(path!))).toEqual([true, true, true]);
  });

  it('runs on when new settings are refused', async () => {
    const config = join(slipway.root, 'other.yaml');
    fs.writeFileSync(config, `server: {port: ${await occupyPort()}}`);
    await expect(slipway.up({ env })).rejects.toThrow(/is in use.*server\.port/);
    fs.writeFileSync(config, 'engine: {slot: 3}');
    await expect(slipway.up({ env })).rejects.toThrow(/slot/);
    expect(await health(info)).toMatchObject({ pid: info.pids.server });
    expect(await diagnose({ env })).toMatchObject({ ok: false });
  });

  it('goes down with broken settings, no keeper and no supervisor', async () => {
    process.kill(-runningProcess(home, 'keeper')!.pid, 'SIGKILL');
    expect(await slipway.down({ env })).toEqual({ was_running: true });
    expect(alive(info)).toEqual([]);
    expect(localConnection(env)).toBeUndefined();
    expect(await slipway.down({ env })).toEqual({ was_running: false });
  });

  it('comes back with its settings file, its key, its runs and those of its ports that are free', async () => {
    await expect(slipway.up({ env })).rejects.toThrow(/other\.yaml is not valid/);
    fs.writeFileSync(join(slipway.root, 'other.yaml'), '');
    await occupyPort(Number(new URL(info.url).port));
    const now = await slipway.up({ env });
    expect(now.url).not.toBe(info.url);
    expect(now.api_key).toBe(info.api_key);
    expect(now.temporal_address).toBe(info.temporal_address);
    expect(await temporal(now, 'workflow', 'describe', '--workflow-id', 'kept')).toContain('nobody');
    info = now;
  });

  it('stops by itself when its home is deleted, with its engines and jobs and no others', async () => {
    const neighbour = slipway.newHome('life 2');
    await new SlipwayClient({ url: info.url, apiKey: info.api_key }).pause();
    const own = await startWorkloads(home, env);
    const others = await startWorkloads(neighbour.home, neighbour.env);
    fs.rmSync(home, { recursive: true, maxRetries: 5 });
    await expect.poll(() => [...alive(info), ...own.filter(startTimeOf)], PATIENT).toEqual([]);
    expect(others.filter(startTimeOf)).toEqual(others);

    // That home has no supervisor.
    fs.rmSync(neighbour.home, { recursive: true });
    expect(await slipway.down(neighbour)).toEqual({ was_running: true });
    await expect.poll(() => others.filter(startTimeOf), PATIENT).toEqual([]);
  });
});

it('keeps two homes apart that start at the same moment', async () => {
  const a = slipway.newHome('a');
  const b = slipway.newHome('b');
  const [first, second] = await Promise.all([slipway.up(a), slipway.up(b)]);
  expect(new Set([...addresses(first), ...addresses(second)]).size).toBe(6);
  await slipway.down(a);
  expect(alive(first)).toEqual([]);
  expect(await health(second)).toMatchObject({ pid: second.pids.server });

  // A home that goes between one supervisor and the next.
  process.kill(second.pids.supervisor, 'SIGKILL');
  fs.renameSync(b.home, `${b.home} deleted`);
  await expect.poll(() => alive(second), PATIENT).toEqual([]);
});

it.runIf(IS_ROOT && CAN_ENCLOSE)('starts without namespaces and says so, and encloses an older Temporal', async () => {
  const { home, env } = slipway.newHome('exposed');
  const lines: string[] = [];
  const forbidden = { ...env, PATH: pathWithUnshare(join(slipway.root, 'forbidden'), 'false') };
  const open = await slipway.up({ env: forbidden, onLine: (line) => lines.push(line) });
  const warning = expect.stringMatching(/^Any user of this machine can reach Temporal.*Operation not permitted/);
  expect(lines).toContainEqual(warning);
  expect((await diagnose({ env })).checks).toContainEqual({ name: 'temporal_access', status: 'warn', detail: warning });
  expect(await answersTo(open, NOBODY)).toMatchObject({ sdk: true, ui: true });
  await temporal(open, 'workflow', 'start', '--type', 'idle', '--task-queue', 'nobody', '--workflow-id', 'kept');

  writeState(home, 'plan', { ...readPlan(home), exposed: undefined });
  fs.appendFileSync(join(slipway.dist, 'cli/main.js'), '\n// The next version.\n');
  // As for anyone but root, there is no network namespace outside a user namespace.
  const unprivileged = { ...env, PATH: pathWithUnshare(join(slipway.root, 'unprivileged'), '[ "$1" = --user ]') };
  const closed = await slipway.up({ env: unprivileged });
  expect(addresses(closed)).toEqual(addresses(open));
  expect(await answersTo(closed, NOBODY)).toMatchObject({ sdk: false, ui: false });
  expect(await temporal(closed, 'workflow', 'describe', '--workflow-id', 'kept')).toContain('nobody');
  const relay = runningProcess(home, 'relay')!;
  await slipway.down({ env });
  expect(startTimeOf(relay.pid)).toBeUndefined();
});

it.runIf(process.platform === 'linux')("takes a socket that was closed at once for nobody's, not root's", async () => {
  const tables = openSocketTables();
  const server = createServer({ allowHalfOpen: true });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const client = connect((server.address() as AddressInfo).port, '127.0.0.1');
  const [socket] = (await once(server, 'connection')) as [Socket];
  onTestFinished(() => closeAll([server, ...tables]));
  onTestFinished(() => void socket.destroy());
  expect(userOfPeer(socket, tables)).toBe(process.geteuid!());
  await once(client.destroy(), 'close');
  expect(userOfPeer(socket, tables)).toBeUndefined();
});

it('leaves alone a process that has come to have a recorded pid', async () => {
  const { home, env } = slipway.newHome('rebooted');
  const stranger = spawn('sleep', ['600'], { detached: true });
  onTestFinished(() => void stranger.kill());
  fs.mkdirSync(join(home, 'stack'));
  for (const name of [...ROLES, 'supervisor', 'keeper'] as const) {
    writeState(home, name, { pid: stranger.pid!, started: 'before the reboot', ready: true });
  }
  fs.writeFileSync(join(home, 'stack/plan.json'), '');
  expect(alive(await slipway.up({ env }))).toHaveLength(4);
  await slipway.down({ env });
  expect(startTimeOf(stranger.pid!)).toBeDefined();
});

it('shows why a process cannot start, and leaves nothing half up', async () => {
  const { home, env } = slipway.newHome('damaged');
  fs.mkdirSync(join(home, 'temporal'));
  fs.writeFileSync(join(home, 'temporal/temporal.db'), 'this is not a database, and it must not be deleted');
  await expect(slipway.up({ env })).rejects.toThrow(/Temporal could not start[^]*not a database[^]*temporal\.log/);
  expect(isAnyRunning(home)).toBe(false);
  expect(fs.readFileSync(join(home, 'temporal/temporal.db'), 'utf8')).toContain('must not be deleted');
});
