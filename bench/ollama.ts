import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { freePort } from '../adapters/system/ports.js';
import { ensurePackage } from '../adapters/tools/index.js';
import { measure, type Cost } from './processes.js';
import { poll } from './stack.js';

const OLLAMA = { name: 'ollama', version: '0.24.0', specs: ['ollama=0.24.0=cpu*'] };

export interface Ollama {
  url: string;
  pid: number;
  /** `ollama create bench`, from the lines of a Modelfile. */
  create: (modelfile: string[], ...flags: string[]) => Promise<Cost>;
  /** `ollama run bench` */
  run: (prompt: string) => Promise<Cost>;
}

/** Runs `work` beside an Ollama server with its default settings and an empty store. */
export async function withOllama<Result>(scratch: string, work: (ollama: Ollama) => Promise<Result>): Promise<Result> {
  const program = join(await ensurePackage(OLLAMA, { onLine: console.error }), 'bin', 'ollama');
  const home = mkdtempSync(join(scratch, 'ollama-'));
  const address = `127.0.0.1:${await freePort('127.0.0.1')}`;
  const env = { PATH: process.env.PATH, HOME: home, TMPDIR: home, OLLAMA_HOST: address, OLLAMA_NO_CLOUD: '1' };
  const server = spawn(program, ['serve'], { env, stdio: 'ignore' });
  const exited = once(server, 'exit');
  try {
    await poll(() => fetch(`http://${address}/api/version`).catch(() => undefined));
    return await work({
      url: `http://${address}`,
      pid: server.pid!,
      create: (modelfile, ...flags) => {
        writeFileSync(join(home, 'Modelfile'), `${modelfile.join('\n')}\n`);
        return measure([program, 'create', 'bench', ...flags, '-f', join(home, 'Modelfile')], env);
      },
      run: (prompt) => measure([program, 'run', 'bench', prompt], env),
    });
  } finally {
    server.kill();
    await exited;
    rmSync(home, { recursive: true, force: true });
  }
}
