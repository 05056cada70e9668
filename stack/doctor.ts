import { existsSync, statfsSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { EnvHttpProxyAgent, fetch } from 'undici';
import { apiKeyOf } from '../adapters/settings/api-key.js';
import { homeOf } from '../adapters/settings/home.js';
import { loadSettings, type Settings } from '../adapters/settings/load.js';
import { findGpus } from '../adapters/system/gpus.js';
import { cacheOf } from '../adapters/tools/cache.js';
import { examineEngine, type LocalEngine } from '../adapters/engine/llama.cpp/local.js';
import { locate, type Location } from '../adapters/tools/locate.js';
import { FILE_NAMES, type ToolPart } from '../adapters/tools/packages.js';
import { databaseName, isDatabaseUrl } from '../domain/settings/database-url.js';
import { messageOf, rootMessageOf } from '../domain/support/errors.js';
import { servedByText, type ServedBy } from '../domain/workload/served-by.js';
import { sharesMachine } from '../domain/workload/runtimes.js';
import { rememberedConfig } from './config.js';
import { exposureWarning } from './enclosure/index.js';
import { fingerprintOf, OTHER_ENVIRONMENT } from './environment.js';
import { lastLines, logPath } from './logs.js';
import { read, temporalUiOf } from './roles.js';
import { isAnyRunning, readPlan, runningProcess, supervisedOf, type StackPlan, type Supervised } from './state.js';

export interface Check {
  name: string;
  status: 'ok' | 'warn' | 'fail';
  detail: string;
}

export interface Diagnosis {
  /** No check failed. A warning is something that works, or that `slipway up` will mend. */
  ok: boolean;
  home: string;
  tools: Record<'temporal' | 'llama_server' | 'llama_quantize', string | null>;
  /** Null until llama.cpp is installed, and with a cluster runtime. */
  engine: Pick<ServedBy, 'build' | 'device'> | null;
  checks: Check[];
}

type Finding = [Check['status'], string];

const NODE_NEEDED = '20.19';
const CLUSTER_SECONDS = 15;

/** What is installed, reachable and wrong. It installs and starts nothing. */
export async function diagnose(options: { config?: string; env?: NodeJS.ProcessEnv } = {}): Promise<Diagnosis> {
  const { env = process.env } = options;
  const home = homeOf(env);
  const plan = readPlan(home);
  let settings = undefined as Settings | undefined;
  const ofSettings = await check('settings', () => {
    settings = loadSettings(options.config ?? rememberedConfig(home), env);
    return ['ok', existsSync(settings.file) ? settings.file : `the defaults, as there is no ${settings.file}`];
  });
  const inCluster = settings !== undefined && !sharesMachine(settings);
  const locations = [...locate('temporal', env), ...(inCluster ? [] : locate('llama.cpp', env))];
  const pathOf = (wanted: ToolPart): string | null =>
    locations.find(({ part }) => part === wanted)?.found?.path ?? null;
  const server = pathOf('llama_server');
  const engine = server === null ? undefined : examineEngine(server, await findGpus(env), env);
  const checks = await Promise.all([
    check('node', checkNode),
    Promise.resolve(ofSettings),
    ...locations.map((location) => check(location.part, () => checkTool(location, env))),
    ...(engine ? [check('engine', () => checkEngine(engine))] : []),
    check('api_key', () => checkKey(home)),
    check('disk', () => checkDisk(home)),
    ...(settings && isDatabaseUrl(settings.database) ? [check('database', () => checkDatabase(settings!, env))] : []),
    ...(inCluster ? [check('cluster', () => checkCluster(settings!, env))] : []),
    ...(plan && isAnyRunning(home)
      ? (['supervisor', ...supervisedOf(plan)] as const).map((name) =>
          check(`${name}_process`, () => checkProcess(home, plan, name)),
        )
      : [check('stack', () => ['warn', 'The local stack is not running. Start it with "slipway up".'])]),
    ...(plan ? [check('temporal_access', () => checkAccess(plan))] : []),
    ...(plan ? [check('environment', () => checkEnvironment(home, plan, env))] : []),
    check('hub', () => checkHub(env)),
  ]);
  return {
    ok: checks.every(({ status }) => status !== 'fail'),
    home,
    tools: {
      temporal: pathOf('temporal'),
      llama_server: pathOf('llama_server'),
      llama_quantize: pathOf('llama_quantize'),
    },
    engine: engine ? { build: engine.build, device: engine.device } : null,
    checks,
  };
}

async function check(name: string, look: () => Finding | Promise<Finding>): Promise<Check> {
  try {
    const [status, detail] = await look();
    return { name, status, detail };
  } catch (error) {
    return { name, status: 'fail', detail: messageOf(error) };
  }
}

function checkNode(): Finding {
  const { node } = process.versions;
  if (node.localeCompare(NODE_NEEDED, 'en', { numeric: true }) >= 0) return ['ok', node];
  return ['fail', `${node} is too old. Install Node ${NODE_NEEDED} or later.`];
}

async function checkDatabase({ database }: Settings, env: NodeJS.ProcessEnv): Promise<Finding> {
  const { reachRecords } = await import('../adapters/records/index.js');
  await reachRecords(database, env);
  return ['ok', `${databaseName(database)} answers`];
}

async function checkCluster(settings: Settings, env: NodeJS.ProcessEnv): Promise<Finding> {
  const { createEngines } = await import('../adapters/engine/index.js');
  const { createRuntime } = await import('../adapters/runtime/index.js');
  const unused = (): never => {
    throw new Error('Listing needs no records');
  };
  const runtime = await createRuntime({
    settings,
    machine: { env, onLine: unused, grantedMemory: unused },
    engines: await createEngines(),
    revocations: { revoke: unused, isRevoked: unused },
  });
  const found = await Promise.race([runtime.list(), sleep(CLUSTER_SECONDS * 1000, undefined, { ref: false })]);
  if (!found)
    return ['fail', `The API server gave no answer in ${CLUSTER_SECONDS} s. Check the kubeconfig and the network.`];
  return ['ok', `${settings.runtime} answers; jobs and models of this installation: ${found.length}`];
}

function checkTool({ part, found, passedOver }: Location, env: NodeJS.ProcessEnv): Finding {
  if (!found) {
    const missing = `${FILE_NAMES[part]} is not installed. "slipway up" installs it in ${cacheOf(env)}.`;
    return ['warn', [missing, ...passedOver].join('\n')];
  }
  return ['ok', [`${found.path} (from ${found.from})`, ...passedOver].join('\n')];
}

function checkEngine(engine: LocalEngine): Finding {
  return engine.gpu_fault ? ['fail', `${servedByText(engine)}\n${engine.gpu_fault}`] : ['ok', servedByText(engine)];
}

function checkKey(home: string): Finding {
  const file = join(home, 'api-key');
  const stats = statSync(file, { throwIfNoEntry: false });
  if (!stats) return ['ok', 'none yet; the first start makes one'];
  if (stats.size === 0) return ['fail', `${file} is empty. Delete it and run "slipway up".`];
  if (stats.mode & 0o077) return ['fail', `Other users may read ${file}. Set its mode to 600 with chmod.`];
  return ['ok', file];
}

function checkDisk(home: string): Finding {
  let folder = home;
  while (!existsSync(folder)) folder = dirname(folder);
  const { bavail, bsize } = statfsSync(folder);
  const gigabytes = (bavail * bsize) / 1e9;
  const free = `${gigabytes.toFixed(1)} GB free in ${folder}`;
  if (gigabytes >= 10) return ['ok', free];
  const advice = 'A converted model takes about 1 GB for each billion parameters. Make room, or move SLIPWAY_HOME.';
  return [gigabytes < 0.5 ? 'fail' : 'warn', `${free}. ${advice}`];
}

async function checkProcess(home: string, plan: StackPlan, name: Supervised | 'supervisor'): Promise<Finding> {
  const record = runningProcess(home, name);
  const advice = `See ${logPath(home, name)}, and run "slipway up".`;
  if (!record || record.failures) {
    const lines = lastLines(home, name, 3).map((line) => `  ${line}`);
    return ['fail', [`${record ? 'It keeps failing to start' : 'It is not running'}. ${advice}`, ...lines].join('\n')];
  }
  if (name !== 'supervisor' && !record.ready) return ['warn', `Process ${record.pid} is still starting. ${advice}`];
  if (name === 'supervisor' || name === 'worker' || name === 'relay') return ['ok', `process ${record.pid}`];
  const url = name === 'server' ? plan.url : temporalUiOf(plan);
  try {
    await read(name === 'server' ? `${url}/healthz` : url);
    return ['ok', `process ${record.pid}, at ${url}`];
  } catch (error) {
    const what = `Process ${record.pid} does not answer at ${url}: ${rootMessageOf(error)}`;
    return ['fail', `${what}. Run "slipway down", then "slipway up".`];
  }
}

function checkAccess({ enclosure, exposed }: StackPlan): Finding {
  if (enclosure) return ['ok', 'only you and root can reach Temporal and its UI'];
  const reason = exposed ?? 'an older Slipway started it';
  return ['warn', `${exposureWarning(reason)} Once that is mended, run "slipway down" and "slipway up".`];
}

function checkEnvironment(home: string, plan: StackPlan, env: NodeJS.ProcessEnv): Finding {
  const same = fingerprintOf('', apiKeyOf(home), env).environment === plan.fingerprint.environment;
  return same
    ? ['ok', "the stack has this shell's Hub, S3, database, cluster and proxy variables"]
    : ['warn', OTHER_ENVIRONMENT];
}

async function checkHub(env: NodeJS.ProcessEnv): Promise<Finding> {
  const endpoint = env.HF_ENDPOINT || 'https://huggingface.co';
  if (!URL.canParse(endpoint) || !/^https?:/i.test(endpoint)) {
    return ['fail', 'HF_ENDPOINT is not a URL. Give one that starts with https://, or unset it.'];
  }
  // The origin alone, which leaves out any password.
  const { origin, pathname } = new URL(endpoint);
  const dispatcher = new EnvHttpProxyAgent({
    httpProxy: env.http_proxy ?? env.HTTP_PROXY ?? '',
    httpsProxy: env.https_proxy ?? env.HTTPS_PROXY ?? '',
    noProxy: env.no_proxy ?? env.NO_PROXY ?? '',
  });
  try {
    const signal = AbortSignal.timeout(5000);
    const { status } = await fetch(origin + pathname, { method: 'HEAD', redirect: 'manual', dispatcher, signal });
    // A mirror may have no front page, so any answer short of a server's fault will do.
    if (status >= 500) throw new Error(`HTTP ${status}`);
    return ['ok', `${origin} answers; HF_TOKEN is ${env.HF_TOKEN ? 'set' : 'not set'}`];
  } catch (error) {
    const advice = 'Check the network, HTTPS_PROXY and HF_ENDPOINT. Folders and .gguf files work without it.';
    return ['warn', `Cannot reach ${origin}: ${rootMessageOf(error)}. ${advice}`];
  } finally {
    await dispatcher.destroy();
  }
}
