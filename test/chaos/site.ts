import { spawn } from 'node:child_process';
import { randomInt } from 'node:crypto';
import * as fs from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Client, Connection } from '@temporalio/client';
import { openRecords, type Records } from '../../adapters/records/index.js';
import { apiKeyOf } from '../../adapters/settings/api-key.js';
import { freePort } from '../../adapters/system/ports.js';
import { ensureTools } from '../../adapters/tools/index.js';
import { SlipwayClient } from '../../client/api.js';
import { startHub, type Hub } from '../support/hub.js';
import { startSeaweed, type Seaweed } from '../support/seaweed.js';
import { until } from '../support/until.js';
import { Daemon } from './daemon.js';
import { kill, processesUnder } from './processes.js';

export const ENGINES = 3;
export const STORE = 's3://models/artifacts';

const HOST = '127.0.0.1';
/** By the package's name, since this file runs both from its source and from dist/. */
const MAIN = join(createRequire(import.meta.url).resolve('slipway'), '../../cli/main.js');

const SETTINGS = {
  store: STORE,
  // So that a cached artifact cannot pass for a leak, nor a leak for it.
  store_keep: '3s',
  capacity: { engines: ENGINES },
  engine: { threads: 1, slots: 2 },
  give_way: { quiet: '100ms' },
  reconciler: { interval: '2s' },
  latency_check: { requests: 5, input_tokens: 32 },
  profile: { levels: [1, 2], samples: 4, input_tokens: 32 },
  // Random weights may well reply with nothing.
  safety: { judge: 'lexicon', samples: 6, concurrency: 2, max_unscored: 1 },
};

/** A whole installation in a folder of its own. Only the Hub is a stand-in. */
export class Site {
  readonly root = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), 'slipway-chaos-')));
  readonly home = join(this.root, 'home');
  readonly daemons: Daemon[] = [];
  api!: SlipwayClient;
  temporal!: Client;
  records!: Records;
  hub!: Hub;
  weed!: Seaweed;

  async open() {
    const tools = await ensureTools(['temporal', 'llama.cpp']);
    const port = portsOfOurOwn();
    const temporalPort = String(await port());
    const serverPort = String(await port());
    const address = `${HOST}:${temporalPort}`;
    const url = `http://${HOST}:${serverPort}`;
    fs.mkdirSync(this.home);
    fs.writeFileSync(join(this.home, 'slipway.yaml'), JSON.stringify(SETTINGS));
    this.records = await openRecords(join(this.home, 'slipway.db'));
    this.api = new SlipwayClient({ url, apiKey: apiKeyOf(this.home), reconnectSeconds: 0 });
    const channelArgs = { 'grpc.initial_reconnect_backoff_ms': 100, 'grpc.max_reconnect_backoff_ms': 1000 };
    this.temporal = new Client({ connection: Connection.lazy({ address, channelArgs }) });
    this.hub = await startHub();
    this.weed = await startSeaweed({ port });

    const { PATH, HOME, XDG_CACHE_HOME, SLIPWAY_CACHE } = process.env;
    const env = {
      PATH,
      HOME,
      XDG_CACHE_HOME,
      SLIPWAY_CACHE,
      ...this.weed.env,
      SLIPWAY_HOME: this.home,
      TEMPORAL_ADDRESS: address,
      TEMPORAL_VERSION_CHECK_DISABLED: '1',
      HF_ENDPOINT: this.hub.url,
    };
    const keep = (name: string, [program, ...args]: string[], answers: (pid: number) => Promise<unknown>) => {
      const start = () => {
        const log = fs.openSync(join(this.root, `${name}.log`), 'a');
        const child = spawn(program!, args, { env, stdio: ['ignore', log, log] });
        fs.closeSync(log);
        return child;
      };
      this.daemons.push(new Daemon(name, start, answers));
    };

    this.daemons.push(new Daemon('store', this.weed.revive, () => this.weed.read('s3://models/ready')));
    const temporal = [
      tools.temporal,
      'server',
      'start-dev',
      '--headless',
      '--db-filename',
      join(this.root, 'temporal.db'),
      '--disable-config-file',
      '--ip',
      HOST,
      '--port',
      temporalPort,
      '--sqlite-pragma',
      'journal_mode=WAL',
      '--sqlite-pragma',
      'synchronous=NORMAL',
      '--dynamic-config-value',
      'history.transferProcessorMaxPollRPS=1000',
      '--dynamic-config-value',
      'frontend.enableServerVersionCheck=false',
      // Low enough that runs continue as new amid the faults.
      '--dynamic-config-value',
      'limit.historyCount.suggestContinueAsNew=100',
    ];
    keep('temporal', temporal, () =>
      this.bounded(() => this.temporal.workflowService.describeNamespace({ namespace: 'default' })),
    );
    keep('server', [process.execPath, MAIN, 'server', '--port', serverPort], () => fetch(`${url}/healthz`));
    for (const name of ['worker-1', 'worker-2']) {
      const ready = join(this.root, `${name}.ready`);
      const isReady = async (pid: number) => (await fs.promises.readFile(ready, 'utf8')) === String(pid);
      keep(name, [process.execPath, MAIN, 'worker', '--ready-file', ready], isReady);
    }
    await this.allReady();
  }

  allReady() {
    return until(`every process is ready (logs: ${this.root})`, () => this.daemons.every(({ isReady }) => isReady));
  }

  /** For a call to Temporal, which may be down. */
  bounded<Result>(call: () => Promise<Result>) {
    return this.temporal.connection.withDeadline(Date.now() + 5000, call);
  }

  /** All but the daemons. */
  processes() {
    return processesUnder(this.root).filter(({ pid }) => !this.daemons.some((daemon) => daemon.pid === pid));
  }

  async close({ keepFiles = false } = {}) {
    await Promise.all(this.daemons.map((daemon) => daemon.close()));
    await until('no job or engine is left', () => processesUnder(this.root).filter(kill).length === 0);
    await Promise.all([this.hub?.close(), this.weed?.close(), this.temporal?.connection.close()]);
    await this.records?.close();
    if (!keepFiles) fs.rmSync(this.root, { recursive: true, force: true });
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
