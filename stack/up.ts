import { chmodSync, existsSync, mkdirSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { resolve } from 'node:path';
import { apiKeyOf } from '../adapters/settings/api-key.js';
import { homeOf } from '../adapters/settings/home.js';
import { defaultSettingsFile, loadSettings, type Settings } from '../adapters/settings/load.js';
import { ensureTools } from '../adapters/tools/index.js';
import { prepareEngine } from '../adapters/engine/llama.cpp/local.js';
import { LLAMA_CPP } from '../adapters/tools/llama-cpp/release.js';
import { isDatabaseUrl } from '../domain/settings/database-url.js';
import { messageOf, Refusal } from '../domain/support/errors.js';
import { DEFAULT_PORTS } from '../domain/settings/file.js';
import { sharesMachine } from '../domain/workload/runtimes.js';
import { rememberedConfig } from './config.js';
import { inTurn, stopEverything, stopTemporal } from './down.js';
import { exposureWarning, findEnclosure } from './enclosure/index.js';
import { DIST, fingerprintOf, OTHER_ENVIRONMENT, stackEnvironment } from './environment.js';
import { startKeeper, stopKeeper, withoutSupervisor } from './keeper.js';
import { choosePorts, Reservations, urlOf } from './ports.js';
import { stop } from './processes.js';
import { failingRole, untilReady, type Pids } from './readiness.js';
import { temporalAddressOf, temporalUiOf } from './roles.js';
import { isAnyRunning, readPlan, readState, ROLES, runningProcess, statePath, writeState } from './state.js';
import type { Fingerprint, Ports } from './state.js';

export interface StackOptions {
  /** A settings file. The home remembers it, since it may name the database. */
  config?: string;
  env?: NodeJS.ProcessEnv;
  onLine?: (text: string) => void;
}

export interface StackInfo {
  url: string;
  api_key: string;
  temporal_address: string;
  temporal_ui: string;
  pids: Pids;
}

type Change = keyof Fingerprint;

/** What one `up` wants. */
interface StackRequest {
  home: string;
  config: string | undefined;
  settings: Settings;
  fingerprint: Fingerprint;
  /** How that differs from what is running. */
  changes: Change[];
  /** Whether the stack's processes are to have this command's environment, and not the one they have. */
  takeEnvironment: boolean;
  env: NodeJS.ProcessEnv;
  onLine: (text: string) => void;
}

/** Starts the stack, or brings a running one in line with the settings, the built code and this environment. */
export function up(options: StackOptions = {}): Promise<StackInfo> {
  return bringUp(options, ['settings', 'code', 'environment']);
}

/** As `up`, but a running stack keeps its environment: a second shell without HF_TOKEN must not take it away. */
export function ensureUp(options: StackOptions = {}): Promise<StackInfo> {
  return bringUp(options, ['settings', 'code']);
}

async function bringUp(options: StackOptions, heeded: Change[]): Promise<StackInfo> {
  const { env = process.env, onLine = () => {} } = options;
  const home = homeOf(env);
  // Bad settings are refused before anything is made or waited for.
  if (options.config !== undefined || !existsSync(home)) loadSettings(options.config, env);
  makeHome(home);
  return inTurn(home, onLine, async () => {
    const running = readPlan(home);
    const config = options.config === undefined ? rememberedConfig(home) : resolve(options.config);
    const settings = loadSettings(config, env);
    const api_key = apiKeyOf(home);
    const fingerprint = fingerprintOf(settings.file, api_key, env);
    const kept = running !== undefined && runningProcess(home, 'keeper') !== undefined;
    const takeEnvironment = !kept || heeded.includes('environment') || running.dist !== DIST;
    if (!takeEnvironment && fingerprint.environment !== running.fingerprint.environment) {
      onLine(OTHER_ENVIRONMENT);
      fingerprint.environment = running.fingerprint.environment;
    }
    const changes = heeded.filter((part) => running && fingerprint[part] !== running.fingerprint[part]);

    const request = { home, config, settings, fingerprint, changes, takeEnvironment, env, onLine };
    const asRequested = kept && changes.length === 0 && !failingRole(home);
    const pids = (asRequested && (await untilReady(home).catch(() => undefined))) || (await start(request));
    writeState(home, 'settings', { config: config === defaultSettingsFile(home) ? undefined : config });
    const plan = readPlan(home)!;
    return { url: plan.url, api_key, temporal_address: temporalAddressOf(plan), temporal_ui: temporalUiOf(plan), pids };
  });
}

async function start(request: StackRequest): Promise<Pids> {
  const { home, settings, takeEnvironment, env, onLine } = request;
  // The worker and the server would wait for it in silence. A stack that keeps its environment has its own password.
  if (takeEnvironment && isDatabaseUrl(settings.database)) {
    await (await import('../adapters/records/index.js')).reachRecords(settings.database, env);
  }
  const { temporal } = await ensureTools(['temporal'], { env, onLine });
  if (sharesMachine(settings)) await prepareEngine({ env, onLine });
  const reservations = new Reservations();
  try {
    await withoutSupervisor(home, () => replan(request, temporal, reservations));
    return await untilReady(home).catch(async (error: unknown) => {
      await stopEverything(home);
      throw error;
    });
  } finally {
    reservations.release();
  }
}

/** Stops what no longer fits and writes the plan, from which the next supervisor starts whatever is missing. */
async function replan(request: StackRequest, temporalProgram: string, reservations: Reservations): Promise<void> {
  const { home, config, settings, fingerprint, changes, takeEnvironment, env, onLine } = request;
  const before = readPlan(home);
  const wasRunning = before !== undefined && isAnyRunning(home);
  // With no plan, these are what an interrupted `down` left.
  for (const role of ROLES) if (!before || !runningProcess(home, role)?.ready) await stop(home, role);
  if (!runningProcess(home, 'temporal') || !runningProcess(home, 'relay')?.ready) await stop(home, 'relay');
  const { enclosure, exposed } =
    before?.enclosure && runningProcess(home, 'temporal') ? before : await findEnclosure(DIST, env);
  if (exposed) onLine(exposureWarning(exposed));

  const { server, temporal, temporal_ui } = before?.ports ?? {};
  const ports = await choosePorts(
    {
      serverHost: settings.server.host,
      chosen: {
        server: settings.server.port,
        temporal: settings.temporal.port,
        temporal_ui: settings.temporal.ui_port,
      },
      preferred: readState<Ports>(home, 'ports') ?? DEFAULT_PORTS,
      held: {
        ...(runningProcess(home, 'server') && { server }),
        ...(runningProcess(home, 'temporal') && { temporal, temporal_ui }),
      },
    },
    reservations,
  );

  const temporalMoves = ports.temporal !== temporal || ports.temporal_ui !== temporal_ui;
  if (!wasRunning) onLine(`Starting Temporal, the worker and the server in ${home}`);
  else if (changes.length > 0) onLine(`The ${changes.join(' and the ')} changed: restarting the worker and the server`);
  if (changes.length > 0 || temporalMoves) await Promise.all([stop(home, 'worker'), stop(home, 'server')]);
  if (before && before.llamaCppVersion !== LLAMA_CPP.version && sharesMachine(settings)) {
    onLine(`Restarting the models on llama.cpp ${LLAMA_CPP.version}`);
    await (await import('../adapters/runtime/local/index.js')).stopAllWorkloads(home);
  }
  // An older version's Temporal is open to all, and does not sync its commits.
  const temporalIsOutdated = !before?.enclosure && (enclosure !== undefined || !before?.exposed);
  if (temporalMoves || temporalIsOutdated) await stopTemporal(home);
  if (takeEnvironment) await stopKeeper(home);

  const url = urlOf(settings.server.host, ports.server);
  writeState(home, 'ports', ports);
  writeState(home, 'plan', {
    url,
    ports,
    config,
    temporalProgram,
    enclosure,
    exposed,
    llamaCppVersion: LLAMA_CPP.version,
    dist: DIST,
    fingerprint,
  });
  if (!runningProcess(home, 'keeper')) await startKeeper(home, DIST, stackEnvironment(home, env));
}

function makeHome(home: string): void {
  try {
    mkdirSync(statePath(home), { recursive: true, mode: 0o700 });
    // A folder such as /tmp or the user's own home is not ours to close.
    const { mode, uid } = statSync(home);
    if (uid === process.getuid?.() && !(mode & 0o1000) && home !== homedir()) chmodSync(home, 0o700);
  } catch (error) {
    const advice = 'Set SLIPWAY_HOME to a folder that you can write to.';
    throw new Refusal(`Cannot use ${home} as Slipway's home: ${messageOf(error)}. ${advice}`, { cause: error });
  }
}
