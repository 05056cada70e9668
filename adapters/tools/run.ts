import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { basename } from 'node:path';
import { createInterface } from 'node:readline';
import { stripVTControlCharacters } from 'node:util';
import { Outage } from '../../domain/support/errors.js';

export interface ToolRun {
  /** Its working folder, home and TMPDIR. */
  folder: string;
  env?: NodeJS.ProcessEnv;
  onLine?: (line: string) => void;
}

/** What a program needs to find its libraries and devices. Tokens and keys are not among them. */
const INHERITED = /^(PATH|(DY)?LD_LIBRARY_PATH|(CUDA|HIP|ROCR)_VISIBLE_DEVICES|GGML_\w+|OMP_NUM_THREADS)$/;
const KEPT_LINES = 200;

/** Runs a tool over a stranger's files, with no secret in its environment. Returns its last lines. */
export async function runTool(
  program: string,
  args: string[],
  { folder, env, onLine }: ToolRun,
): Promise<{ ok: boolean; lines: string[] }> {
  const inherited = Object.fromEntries(Object.entries(process.env).filter(([name]) => INHERITED.test(name)));
  const child = spawn(program, args, {
    cwd: folder,
    env: { ...inherited, HOME: folder, TMPDIR: folder, ...env },
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  const lines: string[] = [];
  for (const stream of [child.stdout, child.stderr]) {
    createInterface(stream).on('line', (raw) => {
      const line = stripVTControlCharacters(raw).replace(/\p{C}/gu, ' ').trim().slice(0, 1000);
      if (!line) return;
      if (lines.push(line) > KEPT_LINES) lines.shift();
      onLine?.(line);
    });
  }
  const kill = (): void => void child.kill('SIGKILL');
  process.once('exit', kill);
  try {
    const [code, signal] = (await once(child, 'close')) as [number | null, NodeJS.Signals | null];
    if (signal === 'SIGKILL' || signal === 'SIGTERM' || signal === 'SIGINT') {
      const hint = signal === 'SIGKILL' ? ', as happens when memory runs out' : '';
      throw new Outage(`${basename(program)} was stopped by ${signal}${hint}.`);
    }
    return { ok: code === 0, lines };
  } finally {
    process.off('exit', kill);
  }
}

export function isErrorLine(line: string): boolean {
  return /error|failed|invalid|at least/i.test(line);
}

/** The line in which one of llama.cpp's programs says why it failed. The first is the cause, the rest its results. */
export function errorLineIn(lines: string[]): string {
  const complaint = lines.find(isErrorLine) ?? lines.at(-1);
  return complaint?.replace(/^[\d.]+ [EW] /, '').replace(/\.$/, '') ?? 'it printed nothing';
}
