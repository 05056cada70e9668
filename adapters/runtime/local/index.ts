import { randomBytes } from 'node:crypto';
import { existsSync, readdirSync } from 'node:fs';
import { mkdir, readdir, rm, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { FetchSpec } from '../../../domain/artifact/fetch-job.js';
import type { Manifest, WorkloadRef, WorkloadSpec } from '../../../domain/workload/spec.js';
import type { Engine } from '../../engine/engine.js';
import { freePort } from '../../system/ports.js';
import { descendantsOf, effortOf, isStopped } from '../../system/processes.js';
import { directEndpoint } from '../direct.js';
import {
  Revoked,
  type Endpoint,
  type LocalProcess,
  type LogLine,
  type Observation,
  type Runtime,
  type RuntimeContext,
} from '../runtime.js';
import { launch, type LaunchRequest } from './launcher.js';
import {
  forgetOldLaunches,
  incarnationOf,
  isRunning,
  lastLaunch,
  lastLaunchNumber,
  observeFolder,
  stopLaunch,
  unlessMissing,
} from './launches.js';
import { lastLines, linesAfter, trimServiceLog } from './logs.js';

export interface LocalRuntimeOptions {
  home: string;
  /** The command that runs a program. It is looked up at each launch, so a manifest survives an upgrade. */
  commandOf: (program: string) => Promise<string[]>;
  /** Variables that fit a service's program to this machine, likewise. */
  tuningOf?: (program: string) => Promise<Record<string, string>>;
  env: NodeJS.ProcessEnv;
}

interface LocalManifest extends Manifest, Pick<WorkloadSpec, 'kind' | 'name' | 'owner' | 'program' | 'args'> {
  api_key_env?: string;
  env?: Record<string, string>;
  /** An artifact to bring into the workload's folder, and check, before the program starts. */
  fetch?: string;
}

const HOST = '127.0.0.1';
const TOMBSTONE_KEEP_MS = 30 * 86_400_000;
/** An engine reads untrusted weights, so it gets what it needs to find its hardware and none of the worker's secrets. */
const SERVICE_ENV =
  /^(PATH|HOME|TMPDIR|LANG|XDG_\w+|(DY)?LD_\w+|(CUDA|NVIDIA|GGML|HIP|HSA|ROCR|VK|OMP|MKL|OPENBLAS)_\w+)$/;
const FETCH_ENV = /^(AWS_\w+|(https?|no)_proxy|NODE_(EXTRA_CA_CERTS|OPTIONS)|SSL_CERT_(FILE|DIR))$/i;

/** An engine says how it is launched. Any other program is one of Slipway's jobs. */
export default function create({ settings, machine, engines }: RuntimeContext): Runtime {
  const engineOf = (program: string): Engine | undefined =>
    Object.values(engines).find((engine) => engine.program === program);
  return new LocalRuntime({
    home: settings.home,
    env: machine.env,
    commandOf: async (program) => (await engineOf(program)?.command(machine)) ?? jobCommand(program),
    tuningOf: async (program) => (await engineOf(program)?.tuning?.(machine)) ?? {},
  });
}

/** For a process that reaches a home's workloads, and launches none. */
export function localWorkloads(home: string): Pick<Runtime, 'endpoint' | 'observe'> {
  return new LocalRuntime({ home, env: {}, commandOf: (program) => Promise.resolve(jobCommand(program)) });
}

/** Runs workloads as detached processes. Their state is files in the home, which any process can read. */
export class LocalRuntime implements Runtime {
  private readonly tombstones: string;
  /** For one turn of the event loop, in which a busy gateway takes many requests. */
  private readonly justSeen = new Map<string, Endpoint>();
  private pruned = false;

  constructor(private readonly options: LocalRuntimeOptions) {
    this.tombstones = join(options.home, 'revoked');
  }

  render(spec: WorkloadSpec): LocalManifest {
    if (spec.kind === 'job') return { runtime: 'local', ...spec };
    const { artifact_uri, placement, image, health_path, ...service } = spec;
    if (!artifact_uri.startsWith('file:')) return { runtime: 'local', ...service, fetch: artifact_uri };
    const args = spec.args.map((arg) =>
      arg.replace('{artifact}', () => fileURLToPath(artifact_uri).replace(/\/$/, '')),
    );
    return { runtime: 'local', ...service, args };
  }

  async ensure(ref: WorkloadRef, manifest: Manifest): Promise<void> {
    const { kind, owner, program, args, api_key_env, env: own, fetch } = manifest as LocalManifest;
    const folder = this.folderOf(ref);
    const tombstone = join(this.tombstones, keyOf(ref));
    const refuseIfRevoked = async (): Promise<void> => {
      if (!existsSync(tombstone)) return;
      await this.remove(ref);
      throw new Revoked(`${ref.name} has been removed`);
    };

    const command = await this.options.commandOf(program);
    const tuning = await this.options.tuningOf?.(program);
    const copy = join(folder, 'artifact');
    const init = fetch === undefined ? undefined : await this.fetching({ artifact_uri: fetch, folder: copy });
    const service = kind === 'service' && { port: await freePort(HOST), api_key: randomBytes(24).toString('hex') };
    await refuseIfRevoked();
    const number = lastLaunchNumber(folder);
    const last = lastLaunch(folder, number);
    if (last && isRunning(last)) return;

    const request = { folder, tombstone, number: number + 1, details: { owner, ...service } };
    if (service) {
      const filled: Record<string, string> = { '{host}': HOST, '{port}': String(service.port) };
      const fill = (arg: string): string => filled[arg] ?? (fetch ? arg.replace('{artifact}', () => copy) : arg);
      const env = { ...this.variables(SERVICE_ENV), ...tuning, ...own };
      if (api_key_env) env[api_key_env] = service.api_key;
      forgetOldLaunches(folder, number);
      await launch({ ...request, env, init, command: [...command, ...args.map(fill)] });
    } else {
      await launch({
        ...request,
        env: this.options.env,
        scratch: join(folder, 'scratch'),
        command: [...command, ...args],
      });
    }
    await refuseIfRevoked();
    if (lastLaunchNumber(folder) === number) throw new Error(`Cannot start ${ref.name}: is there room in ${folder}?`);
  }

  observe(ref: WorkloadRef): Promise<Observation> {
    return Promise.resolve(observeFolder(this.folderOf(ref)));
  }

  logs(ref: WorkloadRef, from: { after?: string } | { last: number }): Promise<LogLine[]> {
    const folder = this.folderOf(ref);
    return Promise.resolve('last' in from ? lastLines(folder, from.last) : linesAfter(folder, from.after));
  }

  process(ref: WorkloadRef): LocalProcess | undefined {
    const last = lastLaunch(this.folderOf(ref));
    if (!last || !isRunning(last)) return undefined;
    const { pid } = last.program;
    // A program that has started others, as a key proxy has, only passes the work on.
    const workers = (others = descendantsOf(pid)): number[] => (others.length > 0 ? others : [pid]);
    return {
      incarnation: incarnationOf(last),
      effort: () => workers().reduce((sum, each) => sum + effortOf(each), 0),
      isStopped: () => [pid, ...descendantsOf(pid)].some(isStopped),
      kill: () => stopLaunch(last),
    };
  }

  async trimLogs(): Promise<void> {
    for (const key of workloadKeys(this.options.home))
      await trimServiceLog(join(workloadsFolder(this.options.home), key));
  }

  async remove(ref: WorkloadRef): Promise<void> {
    await mkdir(this.tombstones, { recursive: true, mode: 0o700 });
    await writeFile(join(this.tombstones, keyOf(ref)), '');
    const last = lastLaunch(this.folderOf(ref));
    if (last) await stopLaunch(last);
    await rm(this.folderOf(ref), { recursive: true, force: true, maxRetries: 5 });
    await this.pruneTombstones();
  }

  list(only?: string): Promise<(WorkloadRef & { owner: string })[]> {
    const workloads = workloadKeys(this.options.home).flatMap((key) => {
      const [name = '', lease = ''] = key.split('.');
      if (only !== undefined && name !== only) return [];
      const owner = lastLaunch(this.folderOf({ name, lease }))?.owner;
      return owner === undefined ? [] : [{ name, lease, owner }];
    });
    return Promise.resolve(workloads);
  }

  endpoint(ref: WorkloadRef): Promise<Endpoint | undefined> {
    const key = `${ref.name} ${ref.lease}`;
    const known = this.justSeen.get(key);
    if (known) return Promise.resolve(known);
    const last = lastLaunch(this.folderOf(ref));
    if (!last?.port || !isRunning(last)) return Promise.resolve(undefined);
    const endpoint = directEndpoint(`http://${HOST}:${last.port}`, last.api_key);
    if (this.justSeen.size === 0) setImmediate(() => this.justSeen.clear());
    this.justSeen.set(key, endpoint);
    return Promise.resolve(endpoint);
  }

  private async fetching(spec: FetchSpec): Promise<LaunchRequest['init']> {
    const command = [...(await this.options.commandOf('fetch')), JSON.stringify(spec)];
    return { command, env: this.variables(FETCH_ENV) };
  }

  private variables(names: RegExp): NodeJS.ProcessEnv {
    return Object.fromEntries(Object.entries(this.options.env).filter(([name]) => names.test(name)));
  }

  private folderOf(ref: WorkloadRef): string {
    return join(workloadsFolder(this.options.home), keyOf(ref));
  }

  private async pruneTombstones(): Promise<void> {
    if (this.pruned) return;
    this.pruned = true;
    for (const key of await readdir(this.tombstones)) {
      const file = join(this.tombstones, key);
      const written = await stat(file).catch(() => undefined);
      if (written && Date.now() - written.mtimeMs > TOMBSTONE_KEEP_MS) await rm(file, { force: true });
    }
  }
}

/** Stops every job and service of a home, and leaves their leases, so that the next worker starts them again. */
export async function stopAllWorkloads(home: string): Promise<void> {
  const stops = workloadKeys(home).map(async (key) => {
    const folder = join(workloadsFolder(home), key);
    const last = lastLaunch(folder);
    if (!last || !isRunning(last)) return;
    await writeFile(join(folder, `${last.number}.stopped`), '').finally(() => stopLaunch(last));
  });
  await Promise.all(stops);
}

function jobCommand(program: string): string[] {
  return [process.execPath, fileURLToPath(new URL(`../../../jobs/${program}/main.js`, import.meta.url))];
}

function workloadsFolder(home: string): string {
  return join(home, 'workloads');
}

function workloadKeys(home: string): string[] {
  return (unlessMissing(() => readdirSync(workloadsFolder(home))) ?? []).filter((key) => /^[\w-]+\.[\w-]+$/.test(key));
}

function keyOf({ name, lease }: WorkloadRef): string {
  return `${name}.${lease}`;
}
