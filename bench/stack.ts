import { execFile } from 'node:child_process';
import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { lastLaunch, unlessMissing, type Launch } from '../adapters/runtime/local/launches.js';
import { SlipwayClient } from '../client/api.js';
import type { TinyOptions } from '../jobs/tiny-checkpoint/index.js';
import { down, up, type StackInfo } from '../stack/index.js';
import { makeCheckpoint } from '../test/support/checkpoints.js';
import { startHub, type Hub } from '../test/support/hub.js';
import { CLI, plainEnv } from './processes.js';

/** The local stack as `slipway up` starts it, with default settings, beside a stand-in for the Hub. */
export class BenchStack {
  private seed = 0;

  private constructor(
    readonly root: string,
    readonly env: NodeJS.ProcessEnv,
    readonly hub: Hub,
    readonly api: SlipwayClient,
    readonly info: StackInfo,
  ) {}

  static async start(prepare?: (root: string, env: NodeJS.ProcessEnv) => Promise<void> | void): Promise<BenchStack> {
    const root = mkdtempSync(join(tmpdir(), 'slipway-bench-'));
    const hub = await startHub();
    const env = { ...plainEnv(), SLIPWAY_HOME: join(root, 'home'), HF_ENDPOINT: hub.url };
    await prepare?.(root, env);
    const info = await up({ env });
    return new BenchStack(root, env, hub, new SlipwayClient({ url: info.url, apiKey: info.api_key }), info);
  }

  /** With these settings. With `realHub`, it reaches the Hub by the user's own way. */
  static with(settings: object, { realHub = false } = {}): Promise<BenchStack> {
    return BenchStack.start((_, env) => {
      mkdirSync(env.SLIPWAY_HOME!, { mode: 0o700 });
      writeFileSync(join(env.SLIPWAY_HOME!, 'slipway.yaml'), JSON.stringify(settings));
      if (!realHub) return;
      delete env.HF_ENDPOINT;
      for (const [name, value] of Object.entries(process.env)) if (/^HF_|_PROXY$|CERT/i.test(name)) env[name] = value;
    });
  }

  async stop(): Promise<void> {
    await Promise.all([down({ env: this.env }), this.hub.close()]);
    rmSync(this.root, { recursive: true, force: true });
  }

  /** Waits until every process is ready. */
  async pids(): Promise<StackInfo['pids']> {
    return (await up({ env: this.env })).pids;
  }

  cli(...args: string[]): Promise<unknown> {
    return promisify(execFile)(process.execPath, [CLI, ...args], { env: this.env });
  }

  /** New weights each time, so that nothing is cached. */
  async newRepo(size: TinyOptions = { hidden: 256, intermediate: 768, layers: 4 }): Promise<string> {
    const seed = ++this.seed;
    this.hub.addRepo(`bench/model-${seed}`, await makeCheckpoint(this.root, { seed, ...size }));
    return `bench/model-${seed}`;
  }

  /** The submission's engine, as soon as it has a process. */
  engineOf(id: string): Promise<Launch> {
    const workloads = join(this.root, 'home', 'workloads');
    return poll(() =>
      (unlessMissing(() => readdirSync(workloads)) ?? [])
        .map((key) => lastLaunch(join(workloads, key)))
        .find((launch) => launch?.owner === id),
    );
  }

  async untilLogged(id: string, pattern: RegExp): Promise<void> {
    for await (const { events } of this.api.follow(id)) if (events.some(({ message }) => pattern.test(message))) return;
    throw new Error(`${id} ended, and never logged ${pattern}`);
  }
}

/** Asks every 5 ms, which bounds the error of what is timed with it. */
export async function poll<Value>(check: () => Value | Promise<Value>): Promise<NonNullable<Value>> {
  for (const began = Date.now(); Date.now() - began < 120_000; await sleep(5)) {
    const value = await check();
    if (value) return value;
  }
  throw new Error(`Gave up waiting for ${String(check)}`);
}

export function isHealthy(port: number | undefined): Promise<boolean> {
  return fetch(`http://127.0.0.1:${port}/health`).then(
    async (response) => (await response.text()) !== '' && response.ok,
    () => false,
  );
}
