import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { codeOf, messageOf, Refusal } from '../../domain/errors.js';
import { cacheOf } from './cache.js';
import { locate, type Location } from './locate.js';
import { withLock } from '../system/lock.js';
import {
  FILE_NAMES,
  installLinkOf,
  LLM_COMPRESSOR,
  PACKAGES,
  pathInPrefix,
  type Package,
  type ToolName,
} from './packages.js';
import { acceleratorOf, type Accelerator } from './probe.js';

export type { Accelerator, ToolName };

export interface TemporalTools {
  temporal: string;
}

export interface LlamaCppTools {
  llama_server: string;
  llama_quantize: string;
  llama_perplexity: string;
  /** libggml-base, which holds the quantization kernels. */
  ggml_library: string;
  accelerator: Accelerator;
}

/** Python with torch, transformers and gguf, and llama.cpp's convert_hf_to_gguf.py. Run it with `-I`. */
export interface PythonTools {
  python: string;
  convert_script: string;
}

/** The paths that come with the tools named. */
export type Tools<Name extends ToolName = 'temporal' | 'llama.cpp'> = ('temporal' extends Name
  ? TemporalTools
  : unknown) &
  ('llama.cpp' extends Name ? LlamaCppTools : unknown) &
  ('python-converter' extends Name ? PythonTools : unknown);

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

/** Installs any pinned conda-forge package into the cache, once, and returns its prefix. Its programs are in `bin`. */
export async function ensurePackage(
  { growth = 4, ...pinned }: Omit<Package, 'growth'> & { growth?: number },
  { env = process.env, onLine = () => {} }: ToolOptions = {},
): Promise<string> {
  const wanted = { ...pinned, growth };
  const link = installLinkOf(wanted, env);
  if (existsSync(link)) return link;
  return withCacheLock(wanted.name, env, onLine, async () => {
    const { install } = await import('./install.js');
    if (!existsSync(link)) await install({ wanted, parts: [], serves: false, env, onLine });
    return link;
  });
}

/** A Python that has llm-compressor, installed now if need be. Run it with `-I`. */
export async function ensureCompressor(options?: ToolOptions): Promise<string> {
  return pathInPrefix(await ensurePackage(LLM_COMPRESSOR, options), 'python');
}

function installOnce(tool: ToolName, env: NodeJS.ProcessEnv, onLine: (text: string) => void): Promise<Location[]> {
  return withCacheLock(tool, env, onLine, async () => {
    const before = locate(tool, env);
    if (isWhole(before)) return before;
    for (const reason of before.flatMap(({ passedOver }) => passedOver)) onLine(reason);
    const serves = !before.some(({ part, found }) => part === 'llama_server' && found?.from === 'PATH');
    const lacking = before.filter(({ found }) => !found).map(({ part }) => FILE_NAMES[part]);
    if (!serves) onLine(`The llama-server on PATH will serve, but there is no ${lacking.join(' or ')} beside it.`);
    const { install } = await import('./install.js');
    await install({ wanted: PACKAGES[tool], parts: PACKAGES[tool].parts, serves, env, onLine });
    const after = locate(tool, env);
    if (isWhole(after)) return after;
    throw new Refusal(`${tool} was installed, but cannot be used. Delete ${cacheOf(env)} and try again.`);
  });
}

async function withCacheLock<T>(
  name: string,
  env: NodeJS.ProcessEnv,
  onLine: (text: string) => void,
  work: () => Promise<T>,
): Promise<T> {
  const cache = cacheOf(env);
  try {
    return await withLock(join(cache, 'lock'), work, () => onLine('Waiting for another install of the tools'));
  } catch (error) {
    if (codeOf(error) === undefined) throw error;
    const advice = 'Set SLIPWAY_CACHE to a folder that you can write to, with 2 GB free.';
    throw new Refusal(`Cannot install ${name} in ${cache}: ${messageOf(error)}. ${advice}`, { cause: error });
  }
}

function isWhole(locations: Location[]): boolean {
  return locations.every(({ found }) => found);
}

function toolsOf(locations: Location[], env: NodeJS.ProcessEnv): Partial<Tools<ToolName>> {
  const tools: Partial<Tools<ToolName>> = {};
  for (const { part, found } of locations) if (found) tools[part] = found.path;
  if (tools.llama_server) tools.accelerator = acceleratorOf(tools.llama_server, env);
  return tools;
}
