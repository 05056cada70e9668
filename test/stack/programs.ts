import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { freePort } from '../../adapters/system/ports.js';
import { ensureTools } from '../../adapters/tools/index.js';
import { devServerArgs } from '../support/dev-server.js';
import { until } from '../support/until.js';

export const SLIPWAY = [process.execPath, fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url))];

const OFFLINE = ['--disable-config-file', '--dynamic-config-value', 'frontend.enableServerVersionCheck=false'];

const { PATH, HOME, XDG_CACHE_HOME, SLIPWAY_CACHE } = process.env;
/** Keeps the SDK away from the user's profiles, and from any metadata service. */
export const AWS_ISOLATION = {
  AWS_CONFIG_FILE: '/dev/null',
  AWS_SHARED_CREDENTIALS_FILE: '/dev/null',
  AWS_EC2_METADATA_DISABLED: 'true',
  AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: 'true',
};
/** Enough to find the tools, and nothing that names a service of the user's. */
export const BARE_ENV = {
  PATH,
  HOME,
  XDG_CACHE_HOME,
  SLIPWAY_CACHE,
  TEMPORAL_CONFIG_FILE: '/dev/null',
  TEMPORAL_VERSION_CHECK_DISABLED: '1',
  ...AWS_ISOLATION,
};

/** The processes of one test file. */
export class Programs {
  private readonly stops: (() => Promise<unknown>)[] = [];

  start([command, ...args]: string[], env: NodeJS.ProcessEnv, cwd?: string) {
    const child = spawn(command!, args, { env, cwd, stdio: ['ignore', 'pipe', 'pipe'] });
    const exited = once(child, 'close').then(([code]) => code as number | null);
    let output = '';
    for (const stream of [child.stdout, child.stderr]) stream.on('data', (data) => (output += data));
    const program = {
      child,
      exited,
      output: () => output,
      isRunning: () => child.exitCode === null && child.signalCode === null,
      until: (what: string, check: () => unknown) =>
        until(what, () => {
          if (!program.isRunning()) throw new Error(`It exited before ${what}:\n${output}`);
          return check();
        }),
      says: (pattern: RegExp) => program.until(`it says ${pattern}`, () => pattern.test(output)),
      stop: (signal: NodeJS.Signals = 'SIGKILL') => (child.kill(signal), exited),
    };
    this.stops.push(program.stop);
    return program;
  }

  /** Temporal's dev server, in memory. Returns its address. */
  async startTemporal(...flags: string[]) {
    const { temporal } = await ensureTools(['temporal']);
    const port = await freePort('127.0.0.1');
    const command = [temporal, ...devServerArgs('127.0.0.1', port, undefined, [...OFFLINE, ...flags])];
    await this.start(command, BARE_ENV).says(/Server: /);
    return `127.0.0.1:${port}`;
  }

  async close() {
    await Promise.all(this.stops.splice(0).map((stop) => stop()));
  }
}
