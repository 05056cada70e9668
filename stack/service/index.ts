import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { homeOf } from '../../adapters/settings/home.js';
import { loadSettings } from '../../adapters/settings/load.js';
import { overwrite } from '../../adapters/system/overwrite.js';
import { messageOf, Refusal } from '../../domain/support/errors.js';
import { rememberedConfig } from '../config.js';
import { DIST, lastingEnvironment } from '../environment.js';
import { statePath } from '../state.js';
import { up, type StackInfo, type StackOptions } from '../up.js';
import { launchd } from './launchd.js';
import type { Manager, Run, Service } from './manager.js';
import { systemd } from './systemd.js';

export interface Installed {
  manager: string;
  name: string;
  file: string;
  when: string;
  /** The names of the variables that it starts with. */
  variables: string[];
  variables_file: string;
  warning?: string;
}

const manager: Manager = process.platform === 'darwin' ? launchd : systemd;

/** Starts the stack, and has the system start it from now on, with this environment. */
export async function installService({ env = process.env, ...options }: StackOptions): Promise<Installed> {
  // First, so that nothing is installed that cannot start.
  await up({ ...options, env });
  const service = serviceOf(env);
  const file = manager.fileOf(service, env);
  const variables = lastingEnvironment(env, variablesNamedIn(loadSettings(rememberedConfig(service.home), env)));
  const variables_file = variablesFileOf(service.home);
  overwrite(variables_file, JSON.stringify(variables, null, 2));
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, manager.textOf(service));
  const { warning } = await manager.enable(service, file, runIn(env)).catch((error: unknown) => {
    for (const each of [file, variables_file]) rmSync(each);
    throw new Refusal(
      `${manager.name} did not take the service, so the stack runs only until the next reboot. ${messageOf(error)}`,
    );
  });
  return {
    manager: manager.name,
    name: service.name,
    file,
    when: manager.when,
    variables: Object.keys(variables).sort(),
    variables_file,
    warning,
  };
}

export async function uninstallService(env: NodeJS.ProcessEnv): Promise<{ was_installed: boolean }> {
  const service = serviceOf(env);
  const file = manager.fileOf(service, env);
  const was_installed = existsSync(file);
  if (was_installed) await manager.disable(service, runIn(env));
  for (const each of [file, variablesFileOf(service.home)]) rmSync(each, { force: true });
  return { was_installed };
}

/** What the service runs. Without its variables the stack might open another database, so it does not start then. */
export function startService({ env = process.env, onLine }: StackOptions): Promise<StackInfo> {
  const file = variablesFileOf(homeOf(env));
  if (!existsSync(file)) throw new Refusal(`${file} is gone. Run \`slipway service install\` again.`);
  return up({ env: { ...env, ...(JSON.parse(readFileSync(file, 'utf8')) as NodeJS.ProcessEnv) }, onLine });
}

function serviceOf(env: NodeJS.ProcessEnv): Service {
  const home = homeOf(env);
  const suffix = home === homeOf({}) ? '' : `-${createHash('sha256').update(home).digest('hex').slice(0, 8)}`;
  return { name: `slipway${suffix}`, home, slipway: [process.execPath, join(DIST, 'cli/main.js')] };
}

/** A setting that ends in `_env` names a variable, such as a webhook's secret. */
function variablesNamedIn(settings: unknown): string[] {
  if (typeof settings !== 'object' || settings === null) return [];
  return Object.entries(settings).flatMap(([key, value]) =>
    key.endsWith('_env') && typeof value === 'string' ? value : variablesNamedIn(value),
  );
}

function variablesFileOf(home: string): string {
  return statePath(home, 'service-environment.json');
}

function runIn(env: NodeJS.ProcessEnv): Run {
  // Under sudo or su there is none, and systemctl would not find the user's manager.
  const options = { env: { XDG_RUNTIME_DIR: `/run/user/${process.getuid!()}`, ...env } };
  return async (program, ...args) => {
    await promisify(execFile)(program, args, options).catch((error: Error & { stderr?: string }) => {
      throw new Error(`${program}: ${error.stderr?.trim() || error.message}`);
    });
  };
}
