import { join } from 'node:path';
import { codeOf, messageOf, Refusal } from '../../domain/errors.js';
import { cacheOf } from './cache.js';
import { locate, type Location } from './locate.js';
import { withLock } from '../system/lock.js';
import type { ToolName } from './packages.js';
import { acceleratorOf, type Accelerator } from './probe.js';

export type { Accelerator, ToolName };

export interface TemporalTools {
  temporal: string;
}

export interface LlamaCppTools {
  llama_server: string;
  llama_quantize: string;
  /** libggml-base, which holds the quantization kernels. */
  ggml_library: string;
  accelerator: Accelerator;
}

/** The paths that come with the tools named. */
export type Tools<Name extends ToolName = ToolName> = ('temporal' extends Name ? TemporalTools : unknown) &
  ('llama.cpp' extends Name ? LlamaCppTools : unknown);

export interface ToolOptions {
  env?: NodeJS.ProcessEnv;
  onLine?: (text: string) => void;
}

/** The tools named: from PATH where they are usable, else from conda-forge, installed now if need be. */
export async function ensureTools<Name extends ToolName>(
  names: readonly Name[],
  { env = process.env, onLine = () => {} }: ToolOptions = {},
): Promise<Tools<Name>> {
  const locations: Location[] = [];
  for (const name of names) {
    const present = locate(name, env);
    locations.push(...(isWhole(present) ? present : await installOnce(name, env, onLine)));
  }
  return toolsOf(locations, env) as Tools<Name>;
}

/** The tools that are there already. It installs nothing. */
export function findTools(env: NodeJS.ProcessEnv = process.env): Partial<Tools> {
  return toolsOf([...locate('temporal', env), ...locate('llama.cpp', env)], env);
}

async function installOnce(
  tool: ToolName,
  env: NodeJS.ProcessEnv,
  onLine: (text: string) => void,
): Promise<Location[]> {
  const cache = cacheOf(env);
  const work = async (): Promise<Location[]> => {
    const before = locate(tool, env);
    if (isWhole(before)) return before;
    for (const reason of before.flatMap(({ passedOver }) => passedOver)) onLine(reason);
    const serves = !before.some(({ part, found }) => part === 'llama_server' && found?.from === 'PATH');
    if (!serves) onLine('The llama-server on PATH will serve, but llama-quantize or libggml-base is not beside it.');
    const { install } = await import('./install.js');
    await install({ tool, serves, env, onLine });
    const after = locate(tool, env);
    if (!isWhole(after)) throw new Refusal(`${tool} was installed, but cannot be used. Delete ${cache} and try again.`);
    return after;
  };
  try {
    return await withLock(join(cache, 'lock'), work, () => onLine('Waiting for another install of the tools'));
  } catch (error) {
    if (codeOf(error) === undefined) throw error;
    const advice = 'Set SLIPWAY_CACHE to a folder that you can write to, with 2 GB free.';
    throw new Refusal(`Cannot install ${tool} in ${cache}: ${messageOf(error)}. ${advice}`, { cause: error });
  }
}

function isWhole(locations: Location[]): boolean {
  return locations.every(({ found }) => found);
}

function toolsOf(locations: Location[], env: NodeJS.ProcessEnv): Partial<Tools> {
  const tools: Partial<Tools> = {};
  for (const { part, found } of locations) if (found) tools[part] = found.path;
  if (tools.llama_server) tools.accelerator = acceleratorOf(tools.llama_server, env);
  return tools;
}
