import { randomBytes } from 'node:crypto';
import { mkdirSync, readdirSync, rmSync, symlinkSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { messageOf, Outage } from '../../domain/errors.js';
import { Conda } from './conda.js';
import { faultOf, onPath } from './locate.js';
import { FILE_NAMES, installLinkOf, pathInPrefix, type Package, type Part } from './packages.js';
import { run } from './probe.js';
import { installWheels, tryConverter, tryModule } from './python.js';

interface Install {
  wanted: Package;
  /** What must work before the install counts. */
  parts: Part[];
  /** False when the user's own llama-server will serve, and only the library or llama-quantize is wanted. */
  serves: boolean;
  env: NodeJS.ProcessEnv;
  onLine: (text: string) => void;
}

/** `pattern` matches conda-forge's build strings. */
interface Build {
  label: string;
  pattern: string;
}

/** Installs a tool from conda-forge. The caller holds the cache's lock. */
export async function install(request: Install): Promise<void> {
  const { wanted, parts, env, onLine } = request;
  const conda = await Conda.find(env, onLine);
  const builds = buildsFor(request);
  for (const [index, build] of builds.entries()) {
    try {
      return await installBuild(conda, build, request);
    } catch (error) {
      removeInstalls(installLinkOf(wanted, env));
      const next = builds[index + 1];
      const failure = `Could not install ${build.label} with ${conda.program}:\n${messageOf(error).replace(/^/gm, '  ')}`;
      if (next === undefined) {
        throw new Outage(`${failure}\n${adviceFor(wanted, parts)}`, { cause: error });
      }
      onLine(`${failure}\nTaking ${next.label} instead.`);
    }
  }
}

function adviceFor({ wheels }: Package, parts: Part[]): string {
  const retry = `Check the connection to conda-forge${wheels ? ' and PyPI,' : ''} and the free disk space, and try again.`;
  if (wheels || parts.length === 0) return retry;
  return `${retry} Or put your own ${parts.map((part) => FILE_NAMES[part]).join(', ')} on PATH.`;
}

function buildsFor({ wanted: { name, version }, serves, env }: Install): Build[] {
  if (name !== 'llama.cpp') return [{ label: `${name} ${version}`, pattern: '*' }];
  const build = (kind: string, pattern: string): Build => ({ label: `${name} ${version} (${kind} build)`, pattern });
  const cpu = build('CPU', 'cpu*');
  if (process.platform === 'darwin' && process.arch === 'arm64') return [build('Metal', 'mps*'), cpu];
  const hasGpu = serves && onPath('nvidia-smi', env).some((path) => /^GPU \d/m.test(run(path, ['-L'], env).output));
  return hasGpu ? [build('CUDA', 'cuda*'), cpu] : [cpu];
}

async function installBuild(conda: Conda, { label, pattern }: Build, request: Install): Promise<void> {
  const { wanted, parts, env, onLine } = request;
  const { name, version, specs = [`${name}=${version}=${pattern}`], wheels, module, growth } = wanted;
  const link = installLinkOf(wanted, env);
  // A prefix cannot be moved, and the installer of a killed attempt may still be writing: each attempt has its own.
  const prefix = `${link}.${randomBytes(4).toString('hex')}`;
  removeInstalls(link);

  onLine(`Looking up ${label} on conda-forge`);
  const size = await conda.downloadSize(prefix, specs);
  const cost = size
    ? `${megabytes(size)} to download, about ${megabytes(size * growth)} on disk`
    : 'up to a few GB on disk';
  onLine(`Installing ${label} into ${dirname(link)}: ${size === 0 ? 'already downloaded' : cost}`);
  const progress = reportProgress(conda, size, onLine);
  try {
    await conda.create(prefix, specs);
  } finally {
    clearInterval(progress);
  }

  if (wheels) await installWheels(prefix, wheels, env);
  if (module) await tryModule(prefix, module, env);
  if (parts.includes('convert_script')) await tryConverter(prefix, env);
  for (const part of parts) {
    const fault = faultOf(part, pathInPrefix(prefix, part), env);
    if (fault) throw new Error(`Its ${FILE_NAMES[part]} cannot be used: ${fault}`);
  }
  symlinkSync(basename(prefix), link);
  conda.removeArchives();
  onLine(`Installed ${label}`);
}

function reportProgress(conda: Conda, size: number | undefined, onLine: (text: string) => void): NodeJS.Timeout {
  const before = conda.downloaded();
  let last = '';
  return setInterval(() => {
    const done = Math.max(0, conda.downloaded() - before);
    const unpacking = size !== undefined && done >= size;
    const line = unpacking ? '  unpacking' : `  downloaded ${megabytes(done)}${size ? ` of ${megabytes(size)}` : ''}`;
    if (line !== last) onLine(line);
    last = line;
  }, 2000);
}

/** Removes the link, and the prefixes of all earlier attempts. */
function removeInstalls(link: string): void {
  const folder = dirname(link);
  mkdirSync(folder, { recursive: true });
  rmSync(link, { force: true, recursive: true });
  for (const name of readdirSync(folder).filter((name) => name.startsWith(`${basename(link)}.`))) {
    try {
      rmSync(join(folder, name), { recursive: true, force: true, maxRetries: 3 });
    } catch {
      // Something still writes there. That costs disk space, and must not stop this install.
    }
  }
}

function megabytes(bytes: number): string {
  return bytes >= 1e9 ? `${(bytes / 1e9).toFixed(1)} GB` : `${Math.round(bytes / 1e6)} MB`;
}
