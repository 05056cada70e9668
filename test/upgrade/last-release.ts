import { execFile, spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { basename, delimiter, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { cacheOf } from '../../adapters/tools/cache.js';
import { withLock } from '../../adapters/system/lock.js';
import { BRIEF, type Rig } from '../support/rig.js';
import { until } from '../support/until.js';

/** 0.1.0. */
const COMMIT = '71630e977767126eede638034bc4b674235e63a9';
const ROOT = fileURLToPath(new URL('../../', import.meta.url));
const run = promisify(execFile);

/** A worker or a server of the last release. */
export class OldProgram {
  output = '';
  private readonly closed: Promise<unknown>;

  constructor(readonly child: ChildProcess) {
    for (const stream of [child.stdout!, child.stderr!]) stream.on('data', (data) => (this.output += data));
    this.closed = once(child, 'close');
  }

  async says(pattern: RegExp) {
    await until(`the last release says ${pattern}`, () => {
      if (this.child.exitCode !== null) throw new Error(`The last release exited:\n${this.output}`);
      return pattern.test(this.output);
    });
    return this;
  }

  async exitCode() {
    await this.closed;
    return this.child.exitCode;
  }

  stop(signal: NodeJS.Signals = 'SIGTERM') {
    this.child.kill(signal);
    return this.exitCode();
  }
}

/** The last release's own code, in a rig's home. It runs on this checkout's npm packages and llama.cpp. */
export class LastRelease {
  private readonly folder: string;
  private readonly programs: OldProgram[] = [];

  constructor(private readonly rig: Rig) {
    this.folder = join(rig.root, 'release');
  }

  async install() {
    fs.cpSync(await builtRelease(), this.folder, { recursive: true });
    fs.symlinkSync(join(ROOT, 'node_modules'), join(this.folder, 'node_modules'));
    // It looks for this in ../lib from the llama-server on PATH, and would otherwise install a llama.cpp of its own.
    const library = this.rig.tools.ggml_library;
    fs.mkdirSync(join(this.rig.root, 'lib'));
    fs.symlinkSync(library, join(this.rig.root, 'lib', basename(library)));
  }

  spawn(role: 'worker' | 'server', more: NodeJS.ProcessEnv = {}) {
    const { env, root, tools, url } = this.rig;
    const args = [
      join(this.folder, 'dist/cli/main.js'),
      role,
      ...(role === 'server' ? ['--port', new URL(url).port] : []),
    ];
    const PATH = env.PATH + delimiter + dirname(tools.llama_quantize);
    const child = spawn(process.execPath, [...BRIEF, ...args], {
      env: { ...env, PATH, SLIPWAY_CACHE: join(root, 'cache'), ...more },
    });
    const program = new OldProgram(child);
    this.programs.push(program);
    return program;
  }

  async start() {
    const [worker, server] = await Promise.all([
      this.spawn('worker').says(/takes work/),
      this.spawn('server').says(/listens/),
    ]);
    return { worker, server };
  }

  async stop(signal?: NodeJS.Signals) {
    await Promise.all(this.programs.map((program) => program.stop(signal)));
  }
}

/** Builds it once for each machine. */
async function builtRelease() {
  const releases = join(cacheOf(process.env), 'releases');
  const built = join(releases, COMMIT);
  await withLock(join(releases, 'lock'), async () => {
    if (fs.existsSync(built)) return;
    const source = `${built}.unfinished`;
    fs.rmSync(source, { recursive: true, force: true });
    fs.mkdirSync(source);
    await run('git', ['archive', '--output', join(source, 'source.tar'), COMMIT], { cwd: ROOT }).catch((cause) => {
      const advice = 'Run "git fetch --unshallow", or set GIT_DIR to the .git of a full clone.';
      throw new Error(`Git cannot give the last release, commit ${COMMIT}. ${advice}`, { cause });
    });
    await run('tar', ['-xf', 'source.tar'], { cwd: source });
    fs.symlinkSync(join(ROOT, 'node_modules'), join(source, 'node_modules'));
    // Not its `npm run build`, which would make our node_modules agree with its lock file.
    const build = "await (await import('./scripts/compile.js')).build({ checkTypes: false })";
    await run(process.execPath, ['--input-type=module', '--eval', build], { cwd: source });
    for (const name of ['node_modules', 'source.tar', 'test']) fs.rmSync(join(source, name), { recursive: true });
    fs.renameSync(source, built);
  });
  return built;
}
