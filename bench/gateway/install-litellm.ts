import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { withLock } from '../../adapters/system/lock.js';
import { cacheOf } from '../../adapters/tools/cache.js';
import { install } from '../../adapters/tools/install.js';
import { installLinkOf, pathInPrefix, type Package } from '../../adapters/tools/packages.js';
import { measure } from '../processes.js';

const LITELLM: Package = { name: 'litellm', version: '1.108.22', specs: ['python=3.12', 'pip'], growth: 4.8 };

/** Returns the program that runs LiteLLM's proxy. */
export async function ensureLiteLlm(): Promise<string> {
  const { env } = process;
  const prefix = installLinkOf(LITELLM, env);
  // The prefix counts as installed before pip has run in it.
  const complete = join(prefix, 'complete');
  await withLock(join(cacheOf(env), 'lock'), async () => {
    if (existsSync(complete)) return;
    await install(LITELLM, [], { env, onLine: console.error });
    // Its dependencies are too many, and too particular to a platform, to list with their hashes.
    const wanted = `litellm[proxy]==${LITELLM.version}`;
    console.error(`Installing ${wanted} from PyPI`);
    const pip = ['-I', '-m', 'pip', 'install', '--quiet', '--no-input', '--no-user', '--only-binary=:all:', wanted];
    await measure([pathInPrefix(prefix, 'python'), ...pip], { ...env, PIP_REQUIRE_VIRTUALENV: '0' });
    writeFileSync(complete, '');
  });
  return join(prefix, 'bin', 'litellm');
}
