import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { mkdirSync, readFileSync, renameSync, statSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { cacheOf } from './cache.js';

export type Program = 'temporal' | 'llama_server' | 'llama_quantize' | 'llama_perplexity';

/** Version numbers are no guide: conda-forge's builds call themselves 1 and 0.0.0-DEV. Their help is. */
const REQUIREMENTS: Record<Program, { args: string[]; flags: string }> = {
  temporal: {
    args: ['server', 'start-dev', '--help'],
    flags: '--db-filename --ui-port --ui-ip --search-attribute --sqlite-pragma --dynamic-config-value',
  },
  llama_server: {
    args: ['--help'],
    flags: '--model --host --port --parallel --ctx-size --alias --threads --cache-ram --no-webui',
  },
  llama_quantize: { args: ['--help'], flags: '--pure' },
  llama_perplexity: { args: ['--help'], flags: '--kl-divergence --kl-divergence-base --chunks' },
};

const LOAD_KERNELS = `
  try {
    const library = require(process.argv[1]).load(process.argv[2]);
    for (const name of ['ggml_quantize_chunk', 'ggml_bf16_to_fp32_row']) library.func(name, 'void', []);
  } catch (error) {
    console.log(error.message);
    process.exit(1);
  }`;

interface Answer {
  value: string;
  /** False when the answer may change with no change to the file, as when a library that it needs is missing. */
  lasting: boolean;
}

/** Why Slipway cannot use this program, or undefined if it can. */
export function faultOfProgram(program: Program, path: string, env: NodeJS.ProcessEnv): string | undefined {
  const { args, flags } = REQUIREMENTS[program];
  const fault = remembered(path, flags, env, () => {
    const { ok, output } = run(path, args, env);
    const offered = new Set(output.match(/--[\w-]+/g));
    const missing = flags.split(' ').filter((flag) => !offered.has(flag));
    // llama-quantize exits with 1 after its help, so the flags decide before the exit code does.
    if (missing.length === 0) return { value: '', lasting: true };
    return { value: ok ? `it lacks ${missing.join(', ')}` : `it does not run: ${lastLine(output)}`, lasting: ok };
  });
  return fault || undefined;
}

/** Why Slipway cannot use this libggml-base. It is loaded in another process, which a bad one may crash. */
export function faultOfLibrary(path: string, env: NodeJS.ProcessEnv): string | undefined {
  const fault = remembered(path, LOAD_KERNELS, env, () => {
    const koffi = createRequire(import.meta.url).resolve('koffi');
    const { ok, output } = run(process.execPath, ['-e', LOAD_KERNELS, koffi, path], env);
    return { value: ok ? '' : `it does not load: ${lastLine(output)}`, lasting: ok };
  });
  return fault || undefined;
}

export function run(path: string, args: string[], env: NodeJS.ProcessEnv): { ok: boolean; output: string } {
  const { status, signal, error, stdout, stderr } = spawnSync(path, args, {
    env,
    encoding: 'utf8',
    stdio: ['ignore', 'pipe', 'pipe'],
    timeout: 60_000,
    killSignal: 'SIGKILL',
  });
  return { ok: status === 0, output: error?.message ?? `${stderr}${stdout}${signal ? `\nended by ${signal}` : ''}` };
}

function lastLine(output: string): string {
  return output.trim().split('\n').at(-1) || 'it printed nothing';
}

/** Asks once for each version of the file. */
function remembered(path: string, question: string, env: NodeJS.ProcessEnv, ask: () => Answer): string {
  const { mtimeMs, size, ino } = statSync(path);
  const key = createHash('sha256').update([path, mtimeMs, size, ino, question].join('\0')).digest('hex');
  const file = join(cacheOf(env), 'probes', key);
  try {
    return readFileSync(file, 'utf8');
  } catch {
    const { value, lasting } = ask();
    if (lasting) keep(file, value);
    return value;
  }
}

function keep(file: string, value: string): void {
  try {
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(`${file}.${process.pid}`, value);
    renameSync(`${file}.${process.pid}`, file);
  } catch {
    // A read-only cache only makes the next start slower.
  }
}
