import { execFileSync, spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

export const CLI = fileURLToPath(new URL('../cli/main.js', import.meta.url));

export interface Cost {
  seconds: number;
  megabytes: number;
}

/** What a program needs to find Slipway's tools, and none of the user's keys or proxies. */
export function plainEnv(): NodeJS.ProcessEnv {
  const { PATH, HOME, SLIPWAY_CACHE, XDG_CACHE_HOME } = process.env;
  return { PATH, HOME, SLIPWAY_CACHE, XDG_CACHE_HOME };
}

/** Runs a program from its start to its exit. Only `onStart` may kill it, and any other failure is thrown. */
export async function measure(
  [program, ...args]: [string, ...string[]],
  env: NodeJS.ProcessEnv,
  onStart?: (child: ChildProcess) => void,
): Promise<Cost> {
  // What the last program left unwritten must not be charged to this one.
  execFileSync('sync');
  const began = performance.now();
  const child = spawn(program, args, { env, stdio: ['ignore', 'pipe', 'pipe'] });
  let said = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (said = (said + text).slice(-2000)));
  onStart?.(child);
  let megabytes = 0;
  const watch = setInterval(() => (megabytes = Math.max(megabytes, peakMegabytes(child.pid!) || 0)), 20);
  const [code] = (await once(child, 'close').finally(() => clearInterval(watch))) as [number | null];
  if (code !== 0 && !child.killed) throw new Error(`${program} ${args.join(' ')} failed:\n${said}`);
  return { seconds: (performance.now() - began) / 1000, megabytes };
}

/** Where the system keeps no peak, the present size. NaN once the process is gone. */
export function peakMegabytes(pid: number): number {
  try {
    const kibibytes =
      process.platform === 'linux'
        ? /VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]
        : execFileSync('ps', ['-o', 'rss=', '-p', String(pid)], { encoding: 'utf8' });
    return (Number(kibibytes) * 1024) / 1e6;
  } catch {
    return NaN;
  }
}
