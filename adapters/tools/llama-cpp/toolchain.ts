import { copyFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { Conda } from '../conda.js';
import { onPath } from '../locate.js';
import type { ToolOptions } from '../prefix.js';
import { run } from '../probe.js';

const GCC = '13.4.0';

export interface Toolchain {
  compiler: string;
  /** llama.cpp's source comes as a git bundle. */
  git: string;
}

/** The machine's own, if both programs run. On a Mac they are there even when they do not. */
export function systemToolchain(env: NodeJS.ProcessEnv): Toolchain | undefined {
  const working = (...names: string[]): string | undefined =>
    names.flatMap((name) => onPath(name, env)).find((path) => run(path, ['--version'], env).ok);
  const compiler = working('c++', 'g++');
  const git = working('git');
  return compiler && git ? { compiler, git } : undefined;
}

/** For Linux: conda-forge's, in `scratch`. Its C++ library goes into `bin`, since the machine's may be too old. */
export async function borrowToolchain(
  scratch: string,
  bin: string,
  { env, onLine }: Required<ToolOptions>,
): Promise<Toolchain> {
  const platform = process.arch === 'arm64' ? 'aarch64' : '64';
  const target = `${process.arch === 'arm64' ? 'aarch64' : 'x86_64'}-conda-linux-gnu`;
  const prefix = join(scratch, 'toolchain');
  onLine('Fetching a compiler from conda-forge, for this install only (1.5 GB on disk meanwhile)');
  const conda = await Conda.find(env, onLine, join(scratch, 'packages'));
  await conda.create(prefix, [`gxx_impl_linux-${platform}=${GCC}`, `sysroot_linux-${platform}=2.34`, 'git']);
  // With its specs it would link against this folder, which is about to go, and fail if the path has a space in it.
  await rm(join(prefix, 'lib/gcc', target, GCC, 'specs'), { force: true });
  for (const library of ['libstdc++.so.6', 'libgcc_s.so.1']) {
    await copyFile(join(prefix, 'lib', library), join(bin, library));
  }
  return { compiler: join(prefix, 'bin', `${target}-g++`), git: join(prefix, 'bin', 'git') };
}
