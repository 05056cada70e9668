import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { withLock } from '../../adapters/system/lock.js';
import { freePort } from '../../adapters/system/ports.js';
import { cacheOf } from '../../adapters/tools/cache.js';
import { ensureTools } from '../../adapters/tools/index.js';
import { install } from '../../adapters/tools/install.js';
import { installLinkOf } from '../../adapters/tools/packages.js';
import { measure, peakMegabytes, plainEnv, type Cost } from '../processes.js';
import { poll } from '../stack.js';

const OLLAMA = { name: 'ollama', version: '0.24.0', specs: ['ollama=0.24.0=cpu*'], growth: 4 };

export async function convertWithPython(folder: string, file: string): Promise<Cost> {
  const { python, convert_script } = await ensureTools(['python-converter'], { onLine: console.error });
  const env = { ...plainEnv(), HF_HUB_OFFLINE: '1', HF_HUB_DISABLE_TELEMETRY: '1' };
  return measure([python, '-I', convert_script, folder, '--outtype', 'q8_0', '--outfile', file], env);
}

/** Times `ollama create` against a server that is already up, and has never seen the model. The memory is the server's. */
export async function convertWithOllama(folder: string, scratch: string): Promise<Cost> {
  const ollama = await ensureOllama();
  const home = mkdtempSync(join(scratch, 'ollama-'));
  const address = `127.0.0.1:${await freePort('127.0.0.1')}`;
  const env = { PATH: process.env.PATH, HOME: home, TMPDIR: home, OLLAMA_HOST: address, OLLAMA_NO_CLOUD: '1' };
  const modelfile = join(home, 'Modelfile');
  writeFileSync(modelfile, `FROM "${folder}"\n`);
  const server = spawn(ollama, ['serve'], { env, stdio: 'ignore' });
  const exited = once(server, 'exit');
  try {
    await poll(() => fetch(`http://${address}/api/version`).catch(() => undefined));
    const { seconds } = await measure([ollama, 'create', 'bench', '-q', 'q8_0', '-f', modelfile], env);
    return { seconds, megabytes: peakMegabytes(server.pid!) };
  } finally {
    server.kill();
    await exited;
    rmSync(home, { recursive: true, force: true });
  }
}

async function ensureOllama(): Promise<string> {
  const { env } = process;
  const program = join(installLinkOf(OLLAMA, env), 'bin', 'ollama');
  if (existsSync(program)) return program;
  const request = { wanted: OLLAMA, parts: [], serves: false, env, onLine: console.error };
  await withLock(join(cacheOf(env), 'lock'), () => install(request));
  return program;
}
