import { existsSync } from 'node:fs';
import { Refusal } from '../../domain/support/errors.js';
import { cacheOf } from './cache.js';
import { locate, type Location } from './locate.js';
import {
  FILE_NAMES,
  installLinkOf,
  LLM_COMPRESSOR,
  pathInPrefix,
  TOOLS,
  type Package,
  type ToolName,
} from './packages.js';
import { withCacheLock, type ToolOptions } from './prefix.js';

export type { ToolName, ToolOptions };

export interface TemporalTools {
  temporal: string;
}

export interface LlamaCppTools {
  llama_server: string;
  llama_quantize: string;
  llama_perplexity: string;
  /** libggml-base, which holds the quantization kernels. */
  ggml_library: string;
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

/** The tools named: from PATH where they are usable, else Slipway's own, installed now if need be. */
export async function ensureTools<Name extends ToolName>(
  names: readonly Name[],
  { env = process.env, onLine = () => {} }: ToolOptions = {},
): Promise<Tools<Name>> {
  const locations: Location[] = [];
  for (const name of names) {
    const present = locate(name, env);
    locations.push(...(isWhole(present) ? present : await installOnce(name, { env, onLine })));
  }
  return toolsOf(locations) as Tools<Name>;
}

/** Installs any pinned conda-forge package into the cache, once, and returns its prefix. Its programs are in `bin`. */
export async function ensurePackage(
  { growth = 4, ...pinned }: Omit<Package, 'growth'> & { growth?: number },
  { env = process.env, onLine = () => {} }: ToolOptions = {},
): Promise<string> {
  const wanted = { ...pinned, growth };
  const link = installLinkOf(wanted, env);
  if (existsSync(link)) return link;
  return withCacheLock(wanted.name, { env, onLine }, async () => {
    const { install } = await import('./install.js');
    if (!existsSync(link)) await install(wanted, [], { env, onLine });
    return link;
  });
}

/** A Python that has llm-compressor, installed now if need be. Run it with `-I`. */
export async function ensureCompressor(options?: ToolOptions): Promise<string> {
  return pathInPrefix(await ensurePackage(LLM_COMPRESSOR, options), 'python');
}

function installOnce(tool: ToolName, options: Required<ToolOptions>): Promise<Location[]> {
  const { env, onLine } = options;
  return withCacheLock(tool, options, async () => {
    const before = locate(tool, env);
    if (isWhole(before)) return before;
    for (const reason of before.flatMap(({ passedOver }) => passedOver)) onLine(reason);
    if (before.some(({ part, found }) => part === 'llama_server' && found?.from === 'PATH')) {
      const lacking = before.filter(({ found }) => !found).map(({ part }) => FILE_NAMES[part]);
      onLine(`The llama-server on PATH will serve, but there is no ${lacking.join(' or ')} beside it.`);
    }
    if (tool === 'llama.cpp') await (await import('./llama-cpp/install.js')).installLlamaCpp(options);
    else await (await import('./install.js')).install(TOOLS[tool], TOOLS[tool].parts, options);
    const after = locate(tool, env);
    if (isWhole(after)) return after;
    throw new Refusal(`${tool} was installed, but cannot be used. Delete ${cacheOf(env)} and try again.`);
  });
}

function isWhole(locations: Location[]): boolean {
  return locations.every(({ found }) => found);
}

function toolsOf(locations: Location[]): Partial<Tools<ToolName>> {
  return Object.fromEntries(locations.flatMap(({ part, found }) => (found ? [[part, found.path]] : [])));
}
