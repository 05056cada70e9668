import { join } from 'node:path';
import { cacheOf } from './cache.js';

export type ToolName = 'temporal' | 'llama.cpp';
export type Part = 'temporal' | 'llama_server' | 'llama_quantize' | 'ggml_library';

interface Package {
  name: string;
  version: string;
  parts: Part[];
  /** Bytes on disk for each byte downloaded, as measured on Linux. */
  growth: number;
}

export const PACKAGES: Record<ToolName, Package> = {
  temporal: { name: 'temporalio-cli', version: '1.7.0', parts: ['temporal'], growth: 12.3 },
  'llama.cpp': {
    name: 'llama.cpp',
    version: '9222',
    parts: ['llama_server', 'llama_quantize', 'ggml_library'],
    growth: 4.8,
  },
};

export const FILE_NAMES: Record<Part, string> = {
  temporal: 'temporal',
  llama_server: 'llama-server',
  llama_quantize: 'llama-quantize',
  ggml_library: process.platform === 'darwin' ? 'libggml-base.dylib' : 'libggml-base.so',
};

/** A link to the tool's conda prefix. It is made last, so an install that was interrupted has none. */
export function installLinkOf(tool: ToolName, env: NodeJS.ProcessEnv): string {
  const { name, version } = PACKAGES[tool];
  return join(cacheOf(env), 'tools', `${name}-${version}-${process.platform}-${process.arch}`);
}

export function pathInPrefix(prefix: string, part: Part): string {
  return join(prefix, part === 'ggml_library' ? 'lib' : 'bin', FILE_NAMES[part]);
}
