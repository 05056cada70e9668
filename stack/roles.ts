// How each process is started, and how to tell that it is ready.
import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { get } from 'node:http';
import type { Server } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { overwrite } from '../adapters/system/overwrite.js';
import { SEARCH_ATTRIBUTES } from '../domain/support/temporal-names.js';
import { beside, enclosed, isEnclosed, listenOn } from './enclosure/index.js';
import { openSocketTables } from './enclosure/peers.js';
import type { RelaySpec } from './enclosure/relay.js';
import { LOOPBACK } from './ports.js';
import { closeAll, type Launch } from './processes.js';
import { runningProcess, statePath, type StackPlan, type ProcessRecord, type Supervised } from './state.js';

const NAMESPACE = 'default';
const RETENTION = '2160h';
const OWN_CONFIG_ONLY = ['--disable-config-env', '--disable-config-file'];

interface RoleDefinition {
  /** Clears what an earlier start left, and says what to run. */
  prepare(home: string, plan: StackPlan): Launch | Promise<Launch>;
  /** False, or an error, until the process is ready. */
  isReady(home: string, plan: StackPlan, pid: number): boolean | Promise<boolean>;
}

export function temporalAddressOf({ ports }: StackPlan): string {
  return `${LOOPBACK}:${ports.temporal}`;
}

export function temporalUiOf({ ports }: StackPlan): string {
  return `http://${LOOPBACK}:${ports.temporal_ui}`;
}

const temporal: RoleDefinition = {
  prepare(home, { temporalProgram, ports, enclosure, dist }) {
    const folder = join(home, 'temporal');
    const database = join(folder, 'temporal.db');
    // Temporal writes its schema only into a new file, so one killed while it did so would never start again.
    if (existsSync(unfinishedMarker(home))) rmSync(folder, { recursive: true });
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    if (!existsSync(database)) writeFileSync(unfinishedMarker(home), '');
    const command = [
      [temporalProgram, 'server', 'start-dev', ...OWN_CONFIG_ONLY, '--db-filename', database],
      ['--ip', LOOPBACK, '--port', String(ports.temporal), '--ui-ip', LOOPBACK, '--ui-port', String(ports.temporal_ui)],
      // A commit is on the disk before it is acknowledged. On macOS that takes `fullfsync`.
      ['journal_mode=WAL', 'synchronous=FULL', 'fullfsync=ON'].flatMap((pragma) => ['--sqlite-pragma', pragma]),
      // With the write-ahead log, this takes most of the overhead off an activity.
      ['--dynamic-config-value', 'history.transferProcessorMaxPollRPS=1000'],
      ['--dynamic-config-value', 'frontend.enableServerVersionCheck=false'],
      ...Object.values(SEARCH_ATTRIBUTES).map((name) => ['--search-attribute', `${name}=Keyword`]),
    ].flat();
    return {
      command: enclosure ? enclosed(enclosure, dist, command) : command,
      env: { ...process.env, TEMPORAL_VERSION_CHECK_DISABLED: '1' },
    };
  },

  async isReady(home, plan) {
    await read(temporalUiOf(plan));
    const operator = async (...args: string[]): Promise<string> => {
      const target = ['--address', temporalAddressOf(plan), '--namespace', NAMESPACE, ...OWN_CONFIG_ONLY];
      const run = promisify(execFile)(plan.temporalProgram, ['operator', ...args, ...target], { timeout: 10_000 });
      return (await run).stdout;
    };
    const known = await operator('search-attribute', 'list');
    if (!Object.values(SEARCH_ATTRIBUTES).every((name) => known.includes(name))) return false;
    rmSync(unfinishedMarker(home), { force: true });
    // Were a power cut to bring the marker back, the next start would delete every run.
    const folder = await open(join(home, 'temporal'));
    await folder.sync().finally(() => folder.close());
    // The dev server keeps a closed run for a day, and has no flag for that.
    await operator('namespace', 'update', '--retention', RETENTION);
    return true;
  },
};

const relay: RoleDefinition = {
  async prepare(home, { enclosure, ports, dist }) {
    let target: ProcessRecord | undefined;
    while (!(target = runningProcess(home, 'temporal')) || !isEnclosed(target.pid)) await sleep(50);
    const handOver: (Server | number)[] = [];
    try {
      for (const port of [ports.temporal, ports.temporal_ui]) {
        // A client that comes before the relay has the port tries again.
        handOver.push((await listenOn(port)).on('connection', (socket) => socket.destroy()));
      }
      handOver.push(...openSocketTables());
    } catch (error) {
      closeAll(handOver);
      throw error;
    }
    const descriptors = handOver.map((_, at) => 3 + at);
    const spec: RelaySpec = {
      temporal: target,
      // Root can read the home anyway.
      users: [process.geteuid!(), 0],
      listeners: descriptors.slice(0, 2),
      tables: descriptors.slice(2),
    };
    const command = [process.execPath, join(dist, 'stack/enclosure/relay.js'), JSON.stringify(spec)];
    return { command: beside(enclosure!, target.pid, command), env: {}, handOver };
  },
  isReady: (_home, plan) => read(temporalUiOf(plan)).then(() => true),
};

const worker: RoleDefinition = {
  prepare(home, plan) {
    overwrite(readyFile(home), '0');
    return slipway(plan, ['worker', '--ready-file', readyFile(home)]);
  },
  isReady: (home, _plan, pid) => Number(readFileSync(readyFile(home), 'utf8')) === pid,
};

const server: RoleDefinition = {
  prepare: (_home, plan) => slipway(plan, ['server', '--port', String(plan.ports.server)]),
  isReady: async (_home, { url }, pid) => (JSON.parse(await read(`${url}/healthz`)) as { pid?: number }).pid === pid,
};

export const ROLE_DEFINITIONS: Record<Supervised, RoleDefinition> = { temporal, relay, worker, server };

function slipway(plan: StackPlan, args: string[]): Launch {
  const config = plan.config === undefined ? [] : ['--config', plan.config];
  return {
    command: [process.execPath, join(plan.dist, 'cli/main.js'), ...args, ...config],
    env: {
      ...process.env,
      TEMPORAL_ADDRESS: temporalAddressOf(plan),
      TEMPORAL_NAMESPACE: NAMESPACE,
      SLIPWAY_TEMPORAL_UI: temporalUiOf(plan),
      SLIPWAY_LOCAL_STACK: '1',
    },
  };
}

function unfinishedMarker(home: string): string {
  return join(home, 'temporal', 'unfinished');
}

function readyFile(home: string): string {
  return statePath(home, 'worker.ready');
}

/** The body of a 200. It uses no proxy, and spares the supervisor the memory that `fetch` takes. */
export function read(url: string): Promise<string> {
  return new Promise((resolve, reject) => {
    get(url, { agent: false, signal: AbortSignal.timeout(3000) }, (response) => {
      const check = (body: string): void =>
        response.statusCode === 200 ? resolve(body) : reject(new Error(`HTTP ${response.statusCode}`));
      text(response).then(check, reject);
    }).on('error', reject);
  });
}
