import { cpSync, mkdirSync, mkdtempSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';

/** A copy of the built code, which a test may change, with the stack's modules loaded from it. */
export async function installation() {
  const root = mkdtempSync(join(tmpdir(), 'slipway stack '));
  // Under node_modules, so that Node loads it and Vitest does not.
  const copy = join(root, 'node_modules/slipway');
  const dist = join(copy, 'dist');
  cpSync('dist', dist, { recursive: true });
  cpSync('package.json', join(copy, 'package.json'));
  symlinkSync(resolve('node_modules'), join(copy, 'node_modules'));
  const load = (module: string) => import(pathToFileURL(join(dist, 'stack', module)).href);
  const stack: typeof import('../../stack/index.js') = await load('index.js');
  const envs: NodeJS.ProcessEnv[] = [];
  return {
    ...stack,
    root,
    dist,
    newHome(name: string, extra: NodeJS.ProcessEnv = {}) {
      const home = join(root, name);
      mkdirSync(home);
      const { PATH, HOME, SLIPWAY_CACHE, XDG_CACHE_HOME } = process.env;
      // Port 0 takes no connection: nothing here needs a Hub.
      const env = {
        PATH,
        HOME,
        SLIPWAY_CACHE,
        XDG_CACHE_HOME,
        HF_ENDPOINT: 'http://127.0.0.1:0',
        SLIPWAY_HOME: home,
        ...extra,
      };
      envs.push(env);
      return { home, env };
    },
    async remove() {
      await Promise.all(envs.map((env) => stack.down({ env })));
      rmSync(root, { recursive: true, force: true });
    },
  };
}
