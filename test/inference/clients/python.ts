import { execFile } from 'node:child_process';
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { digestOf } from '../../../adapters/source/reading.js';
import { cacheOf } from '../../../adapters/tools/cache.js';
import { ensurePeft } from '../../support/peft.js';

const run = promisify(execFile);
const CLIENTS = ['openai==3.77.0', 'langchain-openai==1.8.11', 'lm_eval[api]==0.4.13', 'sentence-transformers==6.3.0'];
const QUIET = { HF_HUB_DISABLE_TELEMETRY: '1', HF_DATASETS_OFFLINE: '1', LANGSMITH_TRACING: 'false' };

/** The clients, on top of the torch and transformers that other tests have. */
async function ensureClients() {
  const folder = join(cacheOf(), `clients-${digestOf(CLIENTS).slice(0, 8)}`);
  const python = join(folder, 'bin/python');
  if (existsSync(join(folder, 'installed'))) return python;
  await run(await ensurePeft(), ['-m', 'venv', '--system-site-packages', folder]);
  await run(python, ['-m', 'pip', 'install', '--quiet', '--disable-pip-version-check', ...CLIENTS]);
  writeFileSync(join(folder, 'installed'), '');
  return python;
}

/** Runs a program of this folder, which takes JSON as its argument and ends with a line of JSON. */
export async function askPython(program: string, request: object, env: object = {}) {
  const options = { env: { ...process.env, ...QUIET, ...env }, cwd: 'test/inference/clients', maxBuffer: 2 ** 26 };
  const { stdout } = await run(await ensureClients(), ['-B', program, JSON.stringify(request)], options);
  return JSON.parse(stdout.trim().split('\n').at(-1)!);
}
