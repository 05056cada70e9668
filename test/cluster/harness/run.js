import { spawn } from 'node:child_process';
import { once } from 'node:events';

/** Gives a program's output. What it says besides is shown only if it fails. */
export async function run(program, args, options = {}) {
  const child = spawn(program, args, { ...options, stdio: ['ignore', 'pipe', 'pipe'] });
  let output = '';
  let everything = '';
  child.stdout.on('data', (data) => (output += data));
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (data) => (everything += data));
  const [code] = await once(child, 'close');
  if (code === 0) return output.trim();
  throw new Error(`${everything.split('\n').slice(-40).join('\n')}\n"${[program, ...args].join(' ')}" failed.`);
}
