import { accessSync, constants, realpathSync, statSync } from 'node:fs';
import { delimiter, dirname, isAbsolute, join } from 'node:path';
import { FILE_NAMES, installLinkOf, pathInPrefix, TOOLS, type ToolPart, type ToolName } from './packages.js';
import { faultOfLibrary, faultOfProgram } from './probe.js';

export interface Location {
  part: ToolPart;
  found?: { path: string; from: 'PATH' | 'Slipway' };
  /** Files of the right name that were no use, each with why. */
  passedOver: string[];
}

/** Finds each part of a tool: on PATH or beside the llama-server there, else in Slipway's own install. */
export function locate(tool: ToolName, env: NodeJS.ProcessEnv): Location[] {
  let server: string | undefined;
  return TOOLS[tool].parts.map((part) => {
    const installed = pathInPrefix(installLinkOf(TOOLS[tool], env), part);
    const passedOver: string[] = [];
    for (const path of new Set([...candidatesFor(part, server, env), installed])) {
      if (!isFile(path, part === 'ggml_library' || part === 'convert_script' ? constants.R_OK : constants.X_OK))
        continue;
      const fault = faultOf(part, path, env);
      if (fault === undefined) {
        if (part === 'llama_server' && path !== installed) server = path;
        return { part, found: { path, from: path === installed ? 'Slipway' : 'PATH' }, passedOver };
      }
      passedOver.push(`${path} cannot be used: ${fault}`);
    }
    return { part, passedOver };
  });
}

/** Throws unless each of these parts of a new install works. */
export function refuseUnusable(prefix: string, parts: ToolPart[], env: NodeJS.ProcessEnv): void {
  for (const part of parts) {
    const fault = faultOf(part, pathInPrefix(prefix, part), env);
    if (fault) throw new Error(`Its ${FILE_NAMES[part]} cannot be used: ${fault}`);
  }
}

function faultOf(part: ToolPart, path: string, env: NodeJS.ProcessEnv): string | undefined {
  if (!isFile(path, constants.R_OK)) return 'it is missing';
  // These are only ever Slipway's own, and their install has run them.
  if (part === 'python' || part === 'convert_script') return undefined;
  return part === 'ggml_library' ? faultOfLibrary(path, env) : faultOfProgram(part, path, env);
}

/** Every executable of that name on PATH. Relative entries are left out: our processes run in other folders. */
export function onPath(name: string, env: NodeJS.ProcessEnv): string[] {
  return (env.PATH ?? '')
    .split(delimiter)
    .filter((folder) => isAbsolute(folder))
    .map((folder) => join(folder, name))
    .filter((path) => isFile(path, constants.X_OK));
}

function candidatesFor(part: ToolPart, server: string | undefined, env: NodeJS.ProcessEnv): string[] {
  if (part === 'python' || part === 'convert_script') return [];
  const name = FILE_NAMES[part];
  const beside = server === undefined ? [] : [dirname(realpathSync(server)), dirname(server)];
  if (part !== 'ggml_library') return [...beside.map((folder) => join(folder, name)), ...onPath(name, env)];
  // A source build keeps its libraries with its programs; packages keep them in one of the lib folders.
  const folders = ['.', '../lib', '../lib64', `../lib/${process.arch === 'arm64' ? 'aarch64' : 'x86_64'}-linux-gnu`];
  return beside.flatMap((bin) => folders.flatMap((lib) => [join(bin, lib, name), join(bin, lib, `${name}.0`)]));
}

function isFile(path: string, mode: number): boolean {
  try {
    accessSync(path, mode);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}
