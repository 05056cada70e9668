import { dirname } from 'node:path';
import { Outage } from '../../domain/support/errors.js';
import { Conda } from './conda.js';
import { refuseUnusable } from './locate.js';
import { FILE_NAMES, installLinkOf, type Package, type ToolPart } from './packages.js';
import { fillPrefix, indented, type ToolOptions } from './prefix.js';
import { installWheels, tryConverter, tryModule } from './python.js';

/** Installs a package from conda-forge. It counts once its `parts` work. The caller holds the cache's lock. */
export async function install(wanted: Package, parts: ToolPart[], options: Required<ToolOptions>): Promise<void> {
  const { env, onLine } = options;
  const { name, version, specs = [`${name}=${version}=*`], wheels, module, growth } = wanted;
  const label = `${name} ${version}`;
  const link = installLinkOf(wanted, env);
  const conda = await Conda.find(env, onLine);
  try {
    await fillPrefix(link, async (prefix) => {
      onLine(`Looking up ${label} on conda-forge`);
      const size = await conda.downloadSize(prefix, specs);
      const cost = size
        ? `${megabytes(size)} to download, about ${megabytes(size * growth)} on disk`
        : 'up to a few GB on disk';
      onLine(`Installing ${label} into ${dirname(link)}: ${size === 0 ? 'already downloaded' : cost}`);
      const progress = reportProgress(conda, size, onLine);
      await conda.create(prefix, specs).finally(() => clearInterval(progress));

      if (wheels) await installWheels(prefix, wheels, env);
      if (module) await tryModule(prefix, module, env);
      if (parts.includes('convert_script')) await tryConverter(prefix, env);
      refuseUnusable(prefix, parts, env);
    });
  } catch (error) {
    const failure = `Could not install ${label} with ${conda.program}:\n${indented(error)}`;
    throw new Outage(`${failure}\n${adviceFor(wanted, parts)}`, { cause: error });
  }
  conda.removeArchives();
  onLine(`Installed ${label}`);
}

function adviceFor({ wheels }: Package, parts: ToolPart[]): string {
  const retry = `Check the connection to conda-forge${wheels ? ' and PyPI,' : ''} and the free disk space, and try again.`;
  if (wheels || parts.length === 0) return retry;
  return `${retry} Or put your own ${parts.map((part) => FILE_NAMES[part]).join(', ')} on PATH.`;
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

function megabytes(bytes: number): string {
  return bytes >= 1e9 ? `${(bytes / 1e9).toFixed(1)} GB` : `${Math.round(bytes / 1e6)} MB`;
}
