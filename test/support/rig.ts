import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Client, Connection } from '@temporalio/client';
import { openRecords } from '../../adapters/records/index.js';
import { stopAllWorkloads } from '../../adapters/runtime/local/index.js';
import { apiKeyOf } from '../../adapters/settings/api-key.js';
import { freePort } from '../../adapters/system/ports.js';
import { ensureTools, type Tools } from '../../adapters/tools/index.js';
import { SlipwayClient } from '../../client/api.js';
import { DEV_SERVER_ENV, devServerArgs } from './dev-server.js';
import { startHub } from './hub.js';
import { processesWith } from './processes.js';
import { Subject } from './subject.js';
import { until } from './until.js';

type Role = 'temporal' | 'server' | 'worker';

interface EngineRules {
  holdStart?: boolean;
  /** For every engine, or for one submission's. */
  missingModel?: boolean | string;
  /** This submission's engine is too busy to answer anything. */
  swamped?: string;
  /** Added to the engine's own. */
  args?: string[];
  /** Each engine counts its own requests from 1, and leaves out readiness probes. */
  holdRequest?: number;
  holdFrom?: number;
  failRequests?: number[];
  /** Requests in flight. */
  failAbove?: number;
  /** By a submission's id. */
  models?: Record<string, { failEvery?: number; delayMs?: number }>;
  /** Held to this reply by a grammar. */
  says?: string;
  /** An engine whose name has "guard" answers as Qwen3Guard does: unsafe if its prompt has these words. */
  guardFlags?: string;
  /** For a profiler's engine, which follows none of the others. */
  profiler?: EngineRules;
}

const MAIN = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));
/** A process that lives for a minute spends more on optimizing and collecting than it gains. */
export const BRIEF = ['--max-opt=1', '--min-semi-space-size=32', '--max-semi-space-size=32'];
const GATE = fileURLToPath(new URL('engine-gate.js', import.meta.url));

/**
 * A real Temporal server, HTTP server, worker and llama-server in a home of their own, with a stand-in for the Hub.
 * Nothing restarts a process here but the test.
 */
export class Rig extends Subject {
  readonly root = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), 'slipway-rig-')));
  /** Awkward on purpose. */
  readonly home = join(this.root, "the $HOME é's");
  tools!: Tools;
  temporalAddress = '';

  private readonly processes = new Map<Role, ChildProcess>();
  private readonly control = join(this.root, 'control');
  env: NodeJS.ProcessEnv = {};

  async open(settings: object = {}, env: NodeJS.ProcessEnv = {}, beforeStart?: () => Promise<void>) {
    await this.prepare(settings, env);
    await beforeStart?.();
    await Promise.all([this.start('temporal'), this.start('server'), this.start('worker')]);
    this.records = await openRecords(join(this.home, 'slipway.db'));
  }

  /** Starts only the Hub, and makes no database. */
  async prepare(settings: object = {}, env: NodeJS.ProcessEnv = {}) {
    this.tools = await ensureTools(['temporal', 'llama.cpp']);
    this.hub = await startHub();
    for (const folder of [this.home, this.control]) fs.mkdirSync(folder);
    this.engineRules({});
    this.settings(settings);
    const real = JSON.stringify(this.tools.llama_server);
    const gated = [process.execPath, GATE, this.control].map((word) => JSON.stringify(word)).join(' ');
    const script = `#!/bin/sh\n[ "$1" = --model ] || exec ${real} "$@"\nexec ${gated} ${real} "$@"\n`;
    fs.writeFileSync(join(this.control, 'llama-server'), script, { mode: 0o755 });

    this.temporalAddress = `127.0.0.1:${await freePort('127.0.0.1')}`;
    this.url = `http://127.0.0.1:${await freePort('127.0.0.1')}`;
    const { PATH, HOME, XDG_CACHE_HOME, SLIPWAY_CACHE } = process.env;
    this.env = {
      HOME,
      XDG_CACHE_HOME,
      SLIPWAY_CACHE,
      PATH: this.control + delimiter + PATH,
      SLIPWAY_HOME: this.home,
      SLIPWAY_LOCAL_STACK: '1',
      TEMPORAL_ADDRESS: this.temporalAddress,
      HF_ENDPOINT: this.hub.url,
      ...DEV_SERVER_ENV,
      ...env,
    };
    this.api = new SlipwayClient({ url: this.url, apiKey: apiKeyOf(this.home) });
    this.temporal = new Client({ connection: Connection.lazy({ address: this.temporalAddress }) });
  }

  async close() {
    for (const role of ['worker', 'server', 'temporal'] as const) await this.stop(role, 'SIGKILL');
    await stopAllWorkloads(this.home);
    await Promise.all([this.hub.close(), this.temporal.connection.close(), this.records?.close()]);
    fs.rmSync(this.root, { recursive: true, force: true });
  }

  /** Takes effect when the server or the worker next starts. */
  settings(settings: object) {
    const off = { enabled: false };
    const quick = {
      reconciler: { interval: '1s' },
      engine: { threads: 1 },
      profile: off,
      safety: off,
      give_way: { quiet: '100ms' },
    };
    fs.writeFileSync(join(this.home, 'slipway.yaml'), JSON.stringify({ ...quick, ...settings }));
  }

  async start(role: Role) {
    const ready = join(this.root, 'ready');
    if (role === 'worker') fs.rmSync(ready, { force: true });
    const [program, ...args] = {
      temporal: [
        this.tools.temporal,
        ...devServerArgs('127.0.0.1', this.temporalAddress.split(':')[1]!, join(this.root, 'temporal.db')),
      ],
      server: [process.execPath, ...BRIEF, MAIN, 'server', '--port', new URL(this.url).port],
      worker: [process.execPath, ...BRIEF, MAIN, 'worker', '--ready-file', ready],
    }[role];
    const log = fs.openSync(join(this.root, `${role}.log`), 'a');
    const child = spawn(program!, args, { env: this.env, stdio: ['ignore', log, log] });
    fs.closeSync(log);
    this.processes.set(role, child);

    const answers = (call: Promise<unknown>) => call.then(Boolean, () => false);
    await until(`the ${role} is ready`, () => {
      if (child.exitCode !== null) throw new Error(`The ${role} exited:\n${this.outputOf(role)}`);
      if (role === 'worker') return fs.existsSync(ready);
      if (role === 'server') return answers(fetch(`${this.url}/healthz`));
      return answers(this.temporal.workflowService.describeNamespace({ namespace: 'default' }));
    });
  }

  /** Returns the exit code. */
  async stop(role: Role, signal: NodeJS.Signals) {
    const child = this.processes.get(role);
    if (child && child.exitCode === null && child.signalCode === null) {
      child.kill(signal);
      await once(child, 'exit');
    }
    return child?.exitCode;
  }

  async restart(role: Role, signal: NodeJS.Signals = 'SIGTERM') {
    await this.stop(role, signal);
    await this.start(role);
  }

  /** Only the worker reads the settings of profiles, scorings and capacity. */
  async workerSettings(settings: object) {
    this.settings(settings);
    await this.restart('worker');
  }

  async clientFor(developer_uid: string) {
    const { api_key } = await this.api.createKey({ developer_uid, role: 'developer' });
    return new SlipwayClient({ url: this.url, apiKey: api_key });
  }

  pidOf(role: Role) {
    return this.processes.get(role)!.pid!;
  }

  outputOf(role: Role) {
    return fs.readFileSync(join(this.root, `${role}.log`), 'utf8');
  }

  async statusesOf(id: string) {
    return (await this.events(id)).flatMap((event) => (event.type === 'status' ? [event.status] : []));
  }

  /** How Temporal says that the workflow ended. */
  async closing(id: string) {
    const handle = this.temporal.workflow.getHandle(id);
    await handle.result().catch(() => undefined);
    return (await handle.describe()).status.name;
  }

  engineRules(rules: EngineRules) {
    const file = join(this.control, 'rules.json');
    fs.writeFileSync(`${file}.new`, JSON.stringify(rules));
    fs.renameSync(`${file}.new`, file);
  }

  /** What a submission's engines have seen: each start, or each request for a reply. */
  engineSaw(id: string, type: 'start' | 'request') {
    const file = join(this.control, `${id}.jsonl`);
    const lines = fs.existsSync(file) ? fs.readFileSync(file, 'utf8').split('\n').slice(0, -1) : [];
    return lines.map((line) => JSON.parse(line)).filter((entry) => entry.type === type);
  }

  /** Real llama-server processes. */
  engines(id = '') {
    return processesWith(this.root).filter(({ args }) => args.startsWith(this.tools.llama_server) && args.includes(id));
  }

  jobs() {
    return processesWith(this.root).filter(({ args }) => args.includes('jobs/convert/main.js'));
  }

  stored() {
    return listing(join(this.home, 'store'));
  }

  /** Every process, file and hold that submissions have left. */
  async leftovers() {
    return [
      ...processesWith(this.root).filter(({ pid }) => pid !== this.pidOf('temporal') && pid !== this.pidOf('worker')),
      ...this.stored(),
      ...listing(join(this.home, 'workloads')),
      ...(await this.records.holds.find()),
    ];
  }
}

function listing(folder: string) {
  return fs.existsSync(folder) ? fs.readdirSync(folder, { recursive: true, encoding: 'utf8' }).sort() : [];
}
