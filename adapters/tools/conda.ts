import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import { z } from 'zod';
import { cacheOf } from './cache.js';
import { onPath } from './locate.js';
import { downloadMicromamba, ownMicromambaOf } from './micromamba.js';
import { run } from './probe.js';

const packages = z.array(z.object({ size: z.number().default(0) })).default([]);
const dryRun = z.object({ actions: z.object({ FETCH: packages }) });
const ARCHIVE = /\.(conda|tar\.bz2)(\.partial)?$/;

/** micromamba, mamba or conda, held to conda-forge and to a package folder in Slipway's cache. */
export class Conda {
  private constructor(
    readonly program: string,
    private readonly env: NodeJS.ProcessEnv,
    private readonly downloads: string,
  ) {
    mkdirSync(downloads, { recursive: true });
  }

  /** Packages that are wanted only for a while get a `downloads` folder of their own, to be removed with them. */
  static async find(
    env: NodeJS.ProcessEnv,
    onLine: (text: string) => void,
    downloads = join(cacheOf(env), 'packages'),
  ): Promise<Conda> {
    // In an interactive shell these are often functions, and only the variables name the programs.
    const program = [
      ...['micromamba', 'mamba', 'conda'].flatMap((name) => onPath(name, env)),
      ...[env.MAMBA_EXE, env.CONDA_EXE, ownMicromambaOf(env)].filter((path) => path !== undefined),
    ].find((path) => existsSync(path) && run(path, ['create', '--help'], env).output.includes('--override-channels'));
    return new Conda(program ?? (await downloadMicromamba(env, onLine)), env, downloads);
  }

  /** The bytes that `create` would download, or undefined if the program does not say. */
  async downloadSize(prefix: string, specs: string[]): Promise<number | undefined> {
    const output = await this.create(prefix, specs, ['--dry-run', '--json']);
    try {
      return dryRun.parse(JSON.parse(output)).actions.FETCH.reduce((sum, { size }) => sum + size, 0);
    } catch {
      return undefined;
    }
  }

  create(prefix: string, specs: string[], flags = ['--quiet']): Promise<string> {
    const args = ['create', '--yes', '--prefix', prefix, '--override-channels', '--channel', 'conda-forge'];
    const env = {
      ...this.env,
      CONDA_PKGS_DIRS: this.downloads,
      CONDA_REGISTER_ENVS: 'false',
      MAMBA_ROOT_PREFIX: join(cacheOf(this.env), 'mamba'),
    };
    return new Promise((resolve, reject) => {
      execFile(this.program, [...args, ...flags, ...specs], { env, maxBuffer: 2 ** 26 }, (error, stdout, stderr) => {
        if (!error) return resolve(stdout);
        const said = stripVTControlCharacters(stderr.trim() || stdout.trim());
        reject(new Error(said.split('\n').slice(-12).join('\n') || `It ended with ${error.signal ?? error.code}.`));
      });
    });
  }

  /** The bytes of the archives on disk, whole or not. None of the three programs reports progress to a pipe. */
  downloaded(): number {
    return this.archives().reduce((sum, path) => sum + (statSync(path, { throwIfNoEntry: false })?.size ?? 0), 0);
  }

  /** The unpacked packages stay: a prefix is made of links to their files. */
  removeArchives(): void {
    for (const path of this.archives()) rmSync(path, { force: true });
  }

  private archives(folder = this.downloads): string[] {
    try {
      return readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
        const path = join(folder, entry.name);
        if (entry.isFile()) return ARCHIVE.test(entry.name) ? [path] : [];
        // Newer versions of micromamba file packages under their channel's address.
        return entry.isDirectory() && !existsSync(join(path, 'info')) ? this.archives(path) : [];
      });
    } catch {
      return [];
    }
  }
}
