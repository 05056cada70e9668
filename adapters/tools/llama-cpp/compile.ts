import { copyFile, mkdtemp, readdir, readFile, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import pLimit from 'p-limit';
import { usableCores } from '../../system/cores.js';
import { usableMemory } from '../../system/room.js';
import type { ToolOptions } from '../prefix.js';
import { runTool } from '../run.js';
import { writeBarrier } from './barrier.js';
import type { Toolchain } from './toolchain.js';

/** Source files that are compiled as one, which parses their headers once and takes a third of the time. */
interface Unit {
  programs: string[];
  files: string[];
  /** Nearly all of the work is in the libraries. Only what runs for each token is worth the time to optimize. */
  optimization: '-O0' | '-O1' | '-O2';
}

const INCLUDED = ['.', 'include', 'ggml/include', 'common', 'vendor', 'vendor/hash', 'tools/mtmd', 'tools/server'];
const FLAGS = [
  '-std=c++17',
  '-w',
  '-DNDEBUG',
  '-DLLAMA_SUBPROCESS',
  // Otherwise the libraries would call our unoptimized copies of the inline functions that both use.
  '-fvisibility-inlines-hidden',
  ...INCLUDED.map((folder) => `-I${folder}`),
];
const LINKER_FLAGS =
  process.platform === 'darwin'
    ? ['-Wl,-rpath,@loader_path']
    : ['-Wl,-rpath,$ORIGIN', '-Wl,--export-dynamic-symbol=ggml_barrier', '-s'];
const LINKED = /^lib(llama-common|llama|ggml|ggml-base)\./;
const BYTES_FOR_A_COMPILER = 1.2e9;

/** Compiles llama.cpp's programs from its `bundle` into `bin`, where its libraries are. */
export async function compilePrograms(
  { compiler, git }: Toolchain,
  { bundle, scratch, bin }: Record<'bundle' | 'scratch' | 'bin', string>,
  { env, onLine }: Required<ToolOptions>,
): Promise<void> {
  const folder = await mkdtemp(join(scratch, 'source-'));
  const call = async (program: string, args: string[]): Promise<void> => {
    const { ok, lines } = await runTool(program, args, { folder, env: { PATH: env.PATH, GIT_CONFIG_NOSYSTEM: '1' } });
    if (!ok) throw new Error(`${basename(program)} failed:\n${lines.slice(-6).join('\n')}`);
  };
  await call(git, ['clone', '--quiet', bundle, '.']);
  await writeEmptyWebUi(folder);
  await copyFile(join(folder, 'LICENSE'), join(bin, 'LICENSE'));

  const units = await unitsOf(folder);
  if (process.platform === 'linux') {
    // llama-bench stays as its makers have it, to measure against.
    const programs = ['llama-server', 'llama-perplexity'];
    units.push({ programs, files: [await writeBarrier(folder)], optimization: '-O2' });
  }
  const limit = pLimit(Math.max(1, Math.min(usableCores(), Math.floor(usableMemory() / BYTES_FOR_A_COMPILER))));
  let done = 0;
  const compile = async ({ files, optimization }: Unit, index: number): Promise<void> => {
    await writeFile(join(folder, `unit-${index}.cpp`), files.map(includeOf).join(''));
    await call(compiler, [...FLAGS, optimization, '-c', `unit-${index}.cpp`]);
    onLine(`  compiled ${++done} of ${units.length}`);
  };
  // All end before a failure is thrown, so that none writes on into a folder that is being removed.
  const results = await Promise.allSettled(units.map((unit, index) => limit(compile, unit, index)));
  for (const result of results) if (result.status === 'rejected') throw result.reason;

  const libraries = (await readdir(bin)).filter((file) => LINKED.test(file)).map((file) => join(bin, file));
  for (const program of new Set(units.flatMap((unit) => unit.programs))) {
    const objects = units.flatMap((unit, index) => (unit.programs.includes(program) ? `unit-${index}.o` : []));
    await call(compiler, [...objects, ...libraries, '-pthread', ...LINKER_FLAGS, '-o', join(bin, program)]);
  }
}

/** The longest first. The server's HTTP library is not among them, since libllama-common has it. */
async function unitsOf(source: string): Promise<Unit[]> {
  const named = (folder: string, names: string): string[] => names.split(' ').map((name) => `${folder}/${name}.cpp`);
  const server = (names: string): string[] => named('tools/server', names.replace(/\S+/g, 'server-$&'));
  const inFolder = async (folder: string): Promise<string[]> =>
    (await readdir(join(source, folder))).filter((file) => file.endsWith('.cpp')).map((file) => `${folder}/${file}`);
  const ofServer = (files: string[]): Unit => ({ programs: ['llama-server'], files, optimization: '-O0' });
  return [
    { ...ofServer(server('chat task queue common decision context realtime stream schema')), optimization: '-O1' },
    ofServer([
      ...server('tools mcp connect http models models-sched'),
      ...named('tools/server', 'server main'),
      'ui.cpp',
    ]),
    ofServer([...named('tools/mtmd', 'clip mtmd mtmd-audio mtmd-image'), ...(await inFolder('tools/mtmd/models'))]),
    ofServer(named('tools/mtmd', 'mtmd-helper mtmd-helper-gen')),
    { programs: ['llama-bench'], files: await inFolder('tools/llama-bench'), optimization: '-O0' },
    { programs: ['llama-perplexity'], files: await inFolder('tools/perplexity'), optimization: '-O2' },
    { programs: ['llama-quantize'], files: await inFolder('tools/quantize'), optimization: '-O0' },
    ofServer(['hash.cpp', 'sha1/sha1.c', 'sha256/sha256.c', 'xxhash/xxhash.c'].map((file) => `vendor/hash/${file}`)),
  ];
}

/** sha1.c is C++, in spite of its name. */
function includeOf(file: string): string {
  const line = `#include "${file}"\n`;
  return /(sha256|xxhash)\.c$/.test(file) ? `extern "C" {\n${line}}\n` : line;
}

/** Fills in the templates of the server's own web pages as CMake does when there are none. */
async function writeEmptyWebUi(source: string): Promise<void> {
  const values: Record<string, string> = { N_ASSETS: '0', USE_GZIP: 'false' };
  for (const file of ['ui.h', 'ui.cpp']) {
    const template = await readFile(join(source, 'tools/ui', `${file}.in`), 'utf8');
    const text = template.replace(/^#cmakedefine.*/gm, '').replace(/@(\w+)@/g, (_, name: string) => values[name] ?? '');
    await writeFile(join(source, file), text);
  }
}
