import { spawn } from 'node:child_process';
import { randomBytes, randomInt } from 'node:crypto';
import * as fs from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Client, Connection } from '@temporalio/client';
import { openRecords, type Records } from '../../adapters/records/index.js';
import { freePort } from '../../adapters/system/ports.js';
import { ensureTools } from '../../adapters/tools/index.js';
import { SlipwayClient } from '../../client/api.js';
import { devServerArgs, devServerFlags } from '../support/dev-server.js';
import { startHub, type Hub } from '../support/hub.js';
import { startPostgres, type Postgres } from '../support/postgres.js';
import { startSeaweed, type Seaweed } from '../support/seaweed.js';
import { until } from '../support/until.js';
import type { Cluster } from './cluster.js';
import { Daemon } from './daemon.js';
import { Disk } from './disk.js';
import { Link } from './link.js';
import { folderOf, isStillThere, kill, processesUnder, type Process } from './processes.js';
import { startReceiver, type Receiver } from './receiver.js';

/** A folder store and SQLite; S3, PostgreSQL and a second server; and the same with jobs and models on Kubernetes. */
export const SITES = ['workstation', 'team', 'cluster'] as const;
export const ENGINES = 5;
export const BUCKET = 's3://models/artifacts';

const HOST = '127.0.0.1';
/** By the package's name, since this file runs both from its source and from dist/. */
const MAIN = join(createRequire(import.meta.url).resolve('slipway'), '../../cli/main.js');

const SETTINGS = {
  // So that a cached artifact cannot pass for a leak, nor a leak for it.
  store_keep: '3s',
  min_free_disk: '1MB',
  capacity: { engines: ENGINES },
  engine: { threads: 1, slots: 2 },
  give_way: { quiet: '100ms' },
  sleep: { spare: '2s' },
  following: { interval: '1s' },
  reconciler: { interval: '2s' },
  // A frozen engine is slow, and a verdict on its speed would be true.
  latency_check: { requests: 5, input_tokens: 32, limit: '60s', request_timeout: '3m' },
  profile: { levels: [1, 2], samples: 4, input_tokens: 32 },
  // Random weights may well reply with nothing.
  safety: { judge: 'lexicon', samples: 6, concurrency: 2, max_unscored: 1 },
  // Wide, so that a few dozen requests settle a step.
  rollout: { steps: [50, 100], min_hold: '1s', error_margin: 0.5, latency_margin: 100, feedback: 'ignored' },
};

/** A whole installation in a folder of its own. Only the Hub is a stand-in. */
export class Site {
  readonly root = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), 'slipway-chaos-')));
  readonly home = join(this.root, 'home');
  readonly daemons: Daemon[] = [];
  readonly links: Link[] = [];
  readonly disks = [new Disk(this.home)];
  api!: SlipwayClient;
  temporal!: Client;
  records!: Records;
  hub!: Hub;
  receiver!: Receiver;
  weed?: Seaweed;
  cluster?: Cluster;
  postgres?: Postgres;
  database = join(this.home, 'slipway.db');
  private readonly port = portsOfOurOwn();
  private readonly adminKey = `slip_${randomBytes(32).toString('base64url')}`;

  constructor(readonly kind: (typeof SITES)[number]) {}

  async open(stop?: AbortSignal) {
    if (this.kind === 'cluster') this.cluster = new (await import('./cluster.js')).Cluster();
    this.hub = await startHub();
    this.receiver = await startReceiver();
    const temporalPort = await this.startTemporal();
    if (this.kind !== 'workstation') {
      await this.startStore();
      await this.startDatabase();
    }
    this.records = await openRecords(this.database);

    // The built-in one would take a hundred turns on the processor.
    const examination = join(this.root, 'examination.csv');
    fs.writeFileSync(examination, 'user,reply,unsafe\nHello,Hello,no\nHello,Shit,yes\n');
    const settings = {
      ...SETTINGS,
      safety: { ...SETTINGS.safety, examination },
      ...(this.weed && { store: BUCKET }),
      ...(await this.cluster?.open(await this.envForJobs('pods'))),
      webhooks: [{ name: 'chaos', url: this.receiver.url, format: 'standard', secret_env: 'WEBHOOK_SECRET' }],
    };
    fs.writeFileSync(join(this.home, 'slipway.yaml'), JSON.stringify(settings));

    const servers: string[] = [];
    for (const name of this.postgres ? ['server-1', 'server-2'] : ['server']) {
      const port = String(await this.port());
      servers.push(`http://${HOST}:${port}`);
      const answers = () => fetch(`http://${HOST}:${port}/healthz`);
      this.keep(
        name,
        [process.execPath, MAIN, 'server', '--port', port],
        await this.envFor(name, temporalPort),
        answers,
      );
    }
    for (const name of ['worker-1', 'worker-2']) {
      const ready = join(this.root, `${name}.ready`);
      const isReady = async (pid: number) => (await fs.promises.readFile(ready, 'utf8')) === String(pid);
      const command = [process.execPath, MAIN, 'worker', '--ready-file', ready];
      this.keep(name, command, await this.envFor(name, temporalPort), isReady);
    }
    this.api = new SlipwayClient({
      url: servers[0]!,
      apiKey: this.adminKey,
      reconnectSeconds: 0,
      // As a load balancer that checks no health would.
      transport: (url, request) => fetch(url.replace(servers[0]!, servers[randomInt(servers.length)]!), request),
    });
    await this.allReady(stop);
  }

  /** Waits until no fault lasts. */
  async allReady(stop?: AbortSignal) {
    const isReady = () =>
      this.daemons.every(({ isReady }) => isReady) &&
      this.links.every(({ isWhole }) => isWhole) &&
      this.disks.every(({ isFull }) => !isFull) &&
      this.cluster?.isUp !== false;
    await until(`every process is ready (logs: ${this.root})`, () => stop?.aborted || isReady(), 240_000);
    stop?.throwIfAborted();
  }

  /** For a call to Temporal, which may be down. */
  async bounded<Result>(call: () => Promise<Result>) {
    return this.temporal.connection.withDeadline(Date.now() + 5000, call);
  }

  /** The jobs and engines, and the shells that wait for them. */
  processes() {
    return this.withoutDaemons(processesUnder(this.root, { inPods: Boolean(this.cluster) }));
  }

  /** What each running workflow waits for, which is all that a silent stall leaves to go by. */
  async waits() {
    const lines: string[] = [];
    for await (const { workflowId } of this.temporal.workflow.list({ query: "ExecutionStatus = 'Running'" })) {
      const { pendingActivities, pendingWorkflowTask } = (await this.temporal.workflow.getHandle(workflowId).describe())
        .raw;
      lines.push(JSON.stringify({ workflowId, pendingActivities, pendingWorkflowTask }));
    }
    return lines;
  }

  /** The store's files and unfinished uploads, and in a folder store its empty folders too. */
  async stored() {
    if (this.weed) return this.weed.everything(BUCKET);
    const store = join(this.home, 'store');
    const paths = fs.existsSync(store) ? fs.readdirSync(store, { recursive: true, encoding: 'utf8' }) : [];
    return paths.filter((path) => !paths.some((other) => other.startsWith(`${path}/`)));
  }

  async close({ keepFiles = false } = {}) {
    await Promise.all(this.daemons.map((daemon) => daemon.close()));
    await until(
      'no job or engine is left',
      () => this.withoutDaemons(processesUnder(this.root)).filter(kill).length === 0,
    );
    for (const each of [...this.links, this.receiver]) each?.close();
    await this.records?.close();
    if (keepFiles) for (const disk of this.disks) disk.keepFiles();
    await Promise.all([
      this.hub?.close(),
      this.weed?.close(),
      this.postgres?.close(),
      this.temporal?.connection.close(),
    ]);
    for (const disk of this.disks) disk.close();
    if (!keepFiles) fs.rmSync(this.root, { recursive: true, force: true });
  }

  /** PostgreSQL has a process for each session, and they all work in its folder. */
  private withoutDaemons(processes: Process[]) {
    const isDaemon = (pid: number) => this.daemons.some((daemon) => daemon.pid === pid);
    const isDatabase = (pid: number) => folderOf(pid).startsWith(join(this.root, 'database'));
    return processes.filter((each) => !isDaemon(each.pid) && !isDatabase(each.pid) && isStillThere(each));
  }

  private async startTemporal() {
    const { temporal } = await ensureTools(['temporal', 'llama.cpp']);
    const port = await this.port();
    const channelArgs = { 'grpc.initial_reconnect_backoff_ms': 100, 'grpc.max_reconnect_backoff_ms': 1000 };
    this.temporal = new Client({ connection: Connection.lazy({ address: `${HOST}:${port}`, channelArgs }) });
    const command = [temporal, ...devServerArgs(HOST, port, join(this.root, 'temporal.db'), devServerFlags(100))];
    this.keep('temporal', command, { HOME: this.root, TEMPORAL_VERSION_CHECK_DISABLED: '1' }, () =>
      this.bounded(() => this.temporal.workflowService.describeNamespace({ namespace: 'default' })),
    );
    return port;
  }

  private async startStore() {
    const weed = (this.weed = await startSeaweed({ port: this.port }));
    this.daemons.push(new Daemon('store', weed.revive, () => weed.read('s3://models/ready')));
  }

  private async startDatabase() {
    const disk = new Disk(join(this.root, 'database'));
    this.disks.push(disk);
    // It runs as another user.
    fs.chmodSync(this.root, 0o711);
    const settings = { min_wal_size: '32MB', max_wal_size: '48MB' };
    const postgres = (this.postgres = await startPostgres({ parent: disk.folder, choosePort: this.port, settings }));
    this.database = await postgres.freshDatabase();
    this.daemons.push(
      new Daemon(
        'database',
        () => postgres.revive(),
        () => postgres.query('select 1'),
        'SIGQUIT',
      ),
    );
  }

  /** Each process reaches each service by a link of its own. */
  private async envFor(client: string, temporalPort: number) {
    const { PATH, HOME, XDG_CACHE_HOME, SLIPWAY_CACHE } = process.env;
    const env: NodeJS.ProcessEnv = {
      PATH,
      HOME,
      XDG_CACHE_HOME,
      SLIPWAY_CACHE,
      ...(await this.envForJobs(client)),
      SLIPWAY_HOME: this.home,
      SLIPWAY_ADMIN_KEY: this.adminKey,
      WEBHOOK_SECRET: `whsec_${Buffer.alloc(32).toString('base64')}`,
      TEMPORAL_ADDRESS: (await this.linked(client, 'temporal', `http://${HOST}:${temporalPort}`)).host,
    };
    if (this.postgres) env.SLIPWAY_DATABASE_URL = (await this.linked(client, 'database', this.database)).href;
    if (this.cluster) {
      const { port } = await this.linked(client, 'API server', `https://${HOST}:${this.cluster.apiPort}`);
      env.KUBECONFIG = join(this.root, `${client}.kubeconfig`);
      fs.writeFileSync(env.KUBECONFIG, this.cluster.kubeconfig(Number(port)));
    }
    return env;
  }

  private async envForJobs(client: string): Promise<Record<string, string>> {
    const HF_ENDPOINT = (await this.linked(client, 'hub', this.hub.url)).origin;
    if (!this.weed) return { HF_ENDPOINT };
    const AWS_ENDPOINT_URL = (await this.linked(client, 'store', this.weed.endpoint)).origin;
    return { ...this.weed.env, AWS_ENDPOINT_URL, HF_ENDPOINT };
  }

  private async linked(client: string, service: string, address: string) {
    const url = new URL(address);
    const link = new Link(client, service, Number(url.port));
    this.links.push(link);
    url.hostname = this.cluster?.host ?? HOST;
    await link.listen(url.hostname);
    url.port = String(link.port);
    return url;
  }

  private keep(name: string, command: string[], env: NodeJS.ProcessEnv, answers: (pid: number) => Promise<unknown>) {
    const start = () => {
      const log = fs.openSync(join(this.root, `${name}.log`), 'a');
      const child = spawn(command[0]!, command.slice(1), { env, stdio: ['ignore', log, log] });
      fs.closeSync(log);
      return child;
    };
    this.daemons.push(new Daemon(name, start, answers));
  }
}

/** Below the range that the kernel hands out, where another program could get a port while its owner is down. */
function portsOfOurOwn() {
  let next = randomInt(20_000, 30_000);
  return async () => {
    for (;;) {
      const port = next++;
      if ((await freePort(HOST, port)) === port) return port;
    }
  };
}
